#pragma once

// Ancestors under a Bayesian model in which each column has a profile of its own, after CAT-GTR (Lartillot
// and Philippe 2004). In column j the rate from a to b is
//
//     S(a, b) g_j(b) r_j / f(k_j)        g_j(b) ~ Gamma(c m_k(b), c)        r_j ~ Gamma(alpha, beta)
//
// The class k_j has the mean profile m_k, such as one of C60's or the alignment's frequencies, and f(k)
// scales that to one substitution per unit of length. The concentration c says how closely columns follow
// their class: without limit this is LG+C60+G or LG+F+G, and the data choose. Each exchangeability S has a
// gamma prior around LG's. Given a history of substitutions nearly every prior is conjugate, so the chain is
// mostly Gibbs's sampler.

#include "engine/fit/fit.hpp"
#include "engine/reconstruct/marginal.hpp"

namespace esr::inline reconstruct {

struct ProfilePosterior {
    /// The share of the draws with each residue. All 0 where no tip below has a residue, and empty at tips.
    std::vector<Reconstruction> nodes;
    /// A weighted mean of 1 / (1 + c) over the columns: 0 if they follow their classes, and 1 if each has one
    /// residue.
    double sharpness = 0;
};

/// Of each chain.
inline constexpr int kProfileSweeps = 360;

/// The problem gives the tree, the lengths to start from, and under 3Di the matrix. The seeds are fixed. The
/// checkpoint's iterations are the sweeps.
ProfilePosterior profile_posterior(Executor& executor, const Problem& fitted,
                                   const FitCheckpoint& checkpoint = {});

}  // namespace esr::inline reconstruct
