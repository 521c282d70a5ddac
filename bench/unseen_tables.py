"""Public tables on which nothing was tuned. Keep them so: no choice may rest on their scores."""

from public_tables import data_set, packaged
from tables import Table, from_frame

# As in public_tables.
RANDOM = [
    ("modeldata", "ames", "Sale_Price", ["Mas_Vnr_Type", "Misc_Feature"]),
    ("modeldata", "Sacramento", "price", []),
    ("modeldata", "biomass", "HHV", ["sample", "dataset"]),
    ("modeldata", "meats", "fat", ["water", "protein"]),
    ("modeldata", "car_prices", "Price", []),
    ("AER", "CPS1988", "wage", []),
    ("AER", "CASchools", "math", ["district", "school", "read"]),
    ("AER", "DoctorVisits", "visits", []),
    ("wooldridge", "wage2", "wage", ["lwage"]),
    ("wooldridge", "gpa2", "colgpa", ["hsizesq"]),
    ("wooldridge", "k401ksubs", "nettfa", ["incsq", "agesq"]),
    ("openintro", "ncbirths", "weight", ["lowbirthweight"]),
    ("openintro", "bdims", "wgt", []),
    ("Ecdat", "BudgetFood", "wfood", []),
    ("Ecdat", "VietNamH", "lntotal", ["lnmed", "lnrlfood", "lnexp12m", "commune"]),
    ("carData", "Prestige", "prestige", ["census"]),
]
# Package, data set, response, numeric columns and categories. Rows are in time order.
SERIES = [
    ("modeldata", "Chicago", "ridership", ["Clark_Lake", "Belmont", "temp", "percip"], []),
    ("mosaicData", "Births", "births", ["year", "day_of_year", "day_of_month"], ["wday"]),
    ("datasets", "Seatbelts", "drivers", ["kms", "PetrolPrice", "law"], []),
    ("fpp2", "uschange", "Consumption", ["Income", "Production", "Savings", "Unemployment"], []),
]
# Package, data set, response, group, numeric columns and categories.
PANELS = [
    ("plm", "Produc", "gsp", "state", ["year", "pcap", "pc", "emp", "unemp"], []),
    ("AER", "Guns", "violent", "state", ["year", "prisoners", "income", "density"], ["law"]),
    ("nlme", "MathAchieve", "MathAch", "School", ["SES", "MEANSES"], ["Minority", "Sex"]),
    ("gapminder", "gapminder", "lifeExp", "country", ["year", "pop", "gdpPercap"], ["continent"]),
]
_RUNS = 40


def random_tables() -> dict[str, Table]:
    return {source[1]: packaged(*source) for source in RANDOM}


def dependent_tables() -> dict[str, Table]:
    tables = {}
    for package, name, y, numbers, categories in SERIES:
        frame = data_set(package, name)
        frame = frame.assign(run=frame.index * _RUNS // len(frame))
        x = numbers + categories
        tables[name] = from_frame(frame, x, [y], None, categories, split="later", group="run")
    for package, name, y, group, numbers, categories in PANELS:
        frame, x = data_set(package, name), numbers + categories
        tables[name] = from_frame(frame, x, [y], None, categories, split="groups", group=group)
    return tables
