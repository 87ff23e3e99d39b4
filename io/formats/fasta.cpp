#include "io/formats/fasta.hpp"

namespace esr {

std::string format_fasta(const Alignment& alignment) {
    std::string text;
    for (int row = 0; row < alignment.sequences(); ++row) {
        text.append(">").append(alignment.names[row]).append("\n").append(alignment.rows[row]).append("\n");
    }
    return text;
}

}  // namespace esr
