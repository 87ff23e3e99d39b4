#!/usr/bin/env Rscript
# Loads a store with rhdf5, finished or not, and prints a few figures: read_store.R RUN.h5

library(rhdf5)

# One row for each cell of one model and scheme that is done. R sees the axes in reverse.
read_cells <- function(path, model, scheme) {
    group <- paste("/models", model, scheme, sep = "/")
    read <- function(name) h5read(path, name)
    # `done` comes first: a running job marks a cell only after it has written it.
    done <- read(paste0(group, "/done"))                    # column x sequence
    probabilities <- read(paste0(group, "/probabilities"))  # 20 x column x sequence
    cells <- which(as.integer(done) == 1)
    place <- arrayInd(cells, dim(done))
    states <- as.vector(read("/alignment/states"))
    residue <- intToUtf8(as.integer(read("/alignment/residues"))[cells], multiple = TRUE)
    p <- t(matrix(probabilities, nrow = 20, dimnames = list(states, NULL))[, cells, drop = FALSE])
    data.frame(sequence = as.vector(read("/alignment/names"))[place[, 2]], column = place[, 1], residue,
               true_probability = p[cbind(seq_along(cells), match(residue, states))], p)
}

path <- commandArgs(trailingOnly = TRUE)[1]
objects <- h5ls(path, recursive = 3)
schemes <- objects[dirname(objects$group) == "/models" &
                   objects$name %in% c("site", "sequence", "sequence-refit", "column"), ]
cat("model\tscheme\tresidues\ttrue_lnp\n")
for (i in seq_len(nrow(schemes))) {
    model <- basename(schemes$group[i])
    p <- na.omit(read_cells(path, model, schemes$name[i])$true_probability)
    # A float32 probability can be 0; esr floors it in the same way.
    cat(sprintf("%s\t%s\t%d\t%.6f\n", model, schemes$name[i], length(p), sum(log(pmax(p, 2^-126)))))
}
