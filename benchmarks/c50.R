# Times C5.0. Arguments: a CSV file, how many of its rows to learn from, trials, rules, winnow.
library(C50)
given <- commandArgs(trailingOnly = TRUE)
table <- read.csv(given[1], stringsAsFactors = TRUE, na.strings = "")
y <- factor(table$target)
table$target <- NULL
# It refuses a category that has only one value.
table <- table[sapply(table, nlevels) != 1]
taught <- seq_len(as.integer(given[2]))
X <- table[taught, ]
control <- C5.0Control(winnow = as.logical(given[5]), seed = 0)
seconds <- c()
while (length(seconds) < 3 && sum(seconds) < 3) {
  seconds <- c(seconds, system.time(
    model <- C5.0(X, y[taught], as.integer(given[3]), as.logical(given[4]), control = control)
  )[["elapsed"]])
}
cat(min(seconds), mean(predict(model, table[-taught, ]) != y[-taught]))
