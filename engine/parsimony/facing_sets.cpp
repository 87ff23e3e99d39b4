#include "engine/parsimony/facing_sets.hpp"

#include <utility>

namespace esr::inline parsimony {

FacingSets::FacingSets(const Alignment& alignment, int first, int second)
    : topology_(alignment.sequences()),
      unused_(topology_.tips),
      sets_(2 * topology_.tips - 2),
      facing_(sets_.size(), kNone) {
    for (int tip = 0; tip < topology_.tips; ++tip) {
        sets_[tip].reserve(alignment.columns());
        for (const char letter : alignment.rows[tip]) sets_[tip].push_back(state_set(letter));
        facing_[tip] = tip;
    }
    topology_.join(first, second, 0);
}

void FacingSets::face(int end) {
    turning_.clear();
    const auto turn = [&](int at) {
        if (std::exchange(facing_[node_of(at)], at) != at) turning_.push_back(at);
    };
    turn(end);
    turn(topology_.across[end]);
    // The list grows as it is read.
    for (std::size_t k = 0; k < turning_.size();) {
        const int at = turning_[k++];
        turn(topology_.across[topology_.next(at)]);
        turn(topology_.across[topology_.previous(at)]);
    }
    for (auto at = turning_.rbegin(); at != turning_.rend(); ++at) {
        join_sets(behind(topology_.across[topology_.next(*at)]),
                  behind(topology_.across[topology_.previous(*at)]), sets_[node_of(*at)]);
    }
}

void FacingSets::add(int sequence, int target) {
    const int end = std::exchange(unused_, unused_ + 3);
    topology_.join(end, sequence, 0);
    graft(end, target);
}

int FacingSets::prune(int end) {
    face(end);
    const int a = topology_.across[topology_.next(end)], b = topology_.across[topology_.previous(end)];
    topology_.join(a, b, 0);
    return a;
}

void FacingSets::graft(int end, int target) {
    face(target);
    topology_.join(topology_.previous(end), topology_.across[target], 0);
    topology_.join(topology_.next(end), target, 0);
    facing_[node_of(end)] = kNone;
}

}  // namespace esr::inline parsimony
