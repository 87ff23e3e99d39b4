#pragma once

// The data as both likelihoods take them: the whole-tree one through a `Schedule`, and the incremental one as
// `SitePatterns`.

#include <algorithm>

#include "engine/core/alignment.hpp"
#include "models/expansion.hpp"

namespace esr::inline likelihood {

/// The components of a mixture under which a column is computed.
struct ColumnComponents {
    /// A component by its index, and a factor on its weight: above 1 where it stands for others.
    struct Term {
        int component;
        double factor;
    };
    int block = 0;
    std::vector<Term> terms;  ///< By ascending index. Empty stands for all of the block's.
    /// Whether single precision is enough: an error of some 1e-6 in its likelihood and in each score. That is
    /// several times as fast under many profiles, but gives no derivatives by a matrix.
    bool is_rough = false;

    /// 0 for a component that is left out.
    [[nodiscard]] double factor(const Component& component) const {
        if (terms.empty()) return component.block == block ? 1 : 0;
        const auto term = std::ranges::find(terms, component.index, &Term::component);
        return term == terms.end() ? 0 : term->factor;
    }
};

/// The state sets of one column, by sequence.
struct Column : std::vector<StateSet> {
    using vector::vector;
    ColumnComponents components;
};

Column column_states(const Alignment& alignment, int column, int block = 0);

/// By column. Empty leaves every column all the components of its block.
using ComponentLists = std::vector<ColumnComponents>;

/// Each in its block, and with its list if there are lists.
std::vector<Column> columns_of(const Alignment& alignment, const Partition& partition,
                               const ComponentLists& lists = {});

}  // namespace esr::inline likelihood
