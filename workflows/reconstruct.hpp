#pragma once

#include "engine/studies/results.hpp"
#include "workflows/inputs.hpp"
#include "workflows/node_options.hpp"
#include "workflows/variations.hpp"

namespace esr::workflows {

struct ReconstructOptions {
    Output output;  ///< With a path, PREFIX.state, PREFIX.treefile, PREFIX.smp.fasta and more are written.
    NodeOptions nodes;
    std::string reference;  ///< The sequence that numbers doubtful sites and changes; empty takes the first.
    /// Sequences that are fragments, and that are not, whatever they look like: names, patterns or files.
    std::vector<std::string> fragments, complete;
    std::vector<std::string> changes;  ///< Each `FROM,TO`.
    bool branch_changes = false;       ///< Also list the changes on every branch.
    /// An alternative above it enters AltAll, and makes a site doubtful.
    double threshold = kAltAllThreshold;
    int samples = 0;  ///< Sequences to write for each node.
    Sampling sampling;
    SearchSettings search;  ///< Its seed also draws the samples, and settles ties in parsimony.
    bool joint = false;
    bool parsimony = false;
    VariationOptions variations;
    bool no_likely_mistakes = false;  ///< Their sampling takes most of the time under one matrix.
};

/// The ancestors under the first model, which is fitted unless the inputs have a fit. Any further models test
/// their robustness. Where no model was named, it is the default or the default mixture, whichever has the
/// lower AIC.
AncestralResults reconstruct(const Context& context, const Inputs& inputs,
                             const ReconstructOptions& options = {});

}  // namespace esr::workflows
