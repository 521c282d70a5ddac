"""Public tables on which nothing was tuned. Keep them so: no choice may rest on their scores."""

from public_tables import packaged
from tables import Table

# These three lists are laid out as in public_tables.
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
SERIES = [
    ("fpp2", "elecdaily", "Demand", ["WorkDay", "Temperature"], []),
    ("ISLR", "Weekly", "Today", ["Lag1", "Lag2", "Lag3", "Volume"], []),
    ("wooldridge", "traffic2", "totacc", ["year", "unem", "wkends", "spdlaw", "beltlaw"], []),
    ("wooldridge", "volat", "i3", ["divyld", "ip", "pcip", "pcsp"], []),
    ("wooldridge", "barium", "chnimp", ["chempi", "gas", "rtwex"], []),
    ("DAAG", "bomregions2021", "ausAVt", ["Year", "ausRain", "SOI"], []),
]
PANELS = [
    ("plm", "Crime", "crmrte", "county", ["year", "prbarr", "polpc", "density"], ["region"]),
    ("plm", "Gasoline", "lgaspcar", "country", ["year", "lincomep", "lrpmg", "lcarpcap"], []),
    ("wooldridge", "airfare", "fare", "id", ["year", "dist", "passen", "concen"], []),
    ("geepack", "dietox", "Weight", "Pig", ["Time", "Start"], ["Evit", "Cu"]),
    ("mlmRev", "egsingle", "math", "schoolid", ["year", "grade", "size", "lowinc"], ["female"]),
    ("MASS", "epil", "y", "subject", ["base", "age", "period"], ["trt"]),
]


def random_tables() -> dict[str, Table]:
    return {source[1]: packaged(*source) for source in RANDOM}
