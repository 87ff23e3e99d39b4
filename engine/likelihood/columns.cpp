#include "engine/likelihood/columns.hpp"

namespace esr::inline likelihood {

Column column_states(const Alignment& alignment, int column, int block) {
    Column states(alignment.sequences());
    for (int sequence = 0; sequence < alignment.sequences(); ++sequence)
        states[sequence] = alignment.states(sequence, column);
    states.components.block = block;
    return states;
}

std::vector<Column> columns_of(const Alignment& alignment, const Partition& partition,
                               const ComponentLists& lists) {
    std::vector<Column> columns(alignment.columns());
    for (int j = 0; j < alignment.columns(); ++j)
        columns[j] = column_states(alignment, j, partition.block_of(j));
    for (std::size_t j = 0; j < lists.size(); ++j) columns[j].components = lists[j];
    return columns;
}

}  // namespace esr::inline likelihood
