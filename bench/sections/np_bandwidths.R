# Times np's likelihood cross-validation. Arguments: training rows, test rows, and the result file.
suppressPackageStartupMessages(library(np))
options(np.messages = FALSE)
paths <- commandArgs(trailingOnly = TRUE)
train <- read.table(paths[1])
test <- read.table(paths[2])
spent <- system.time(widths <- npcdensbw(xdat = train[-1], ydat = train[1], bwmethod = "cv.ml"))
fit <- npcdens(widths, txdat = train[-1], tydat = train[1], exdat = test[-1], eydat = test[1])
writeLines(c(packageDescription("np")$Version, spent[["elapsed"]], fitted(fit)), paths[3])
