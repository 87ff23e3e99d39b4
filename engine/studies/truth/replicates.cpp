#include "engine/studies/truth/replicates.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <cstring>

namespace esr {

std::vector<TaskRow> run_all_tasks(Job& job, const TaskTable& table, const Job::MakeTask& make_task) {
    std::vector<TaskRow> rows(table.count);
    job.run(table.count, make_task, [&](std::size_t task, const Bytes& row) { rows[task] = row_of(row); });
    return rows;
}

Bytes row_bytes(const TaskRow& row) {
    const auto* first = reinterpret_cast<const char*>(row.data());
    return {first, first + row.size() * sizeof(double)};
}

TaskRow row_of(const Bytes& bytes) {
    TaskRow row(bytes.size() / sizeof(double));
    std::memcpy(row.data(), bytes.data(), bytes.size());
    return row;
}

Estimate estimate_mean(std::span<const double> values) {
    std::vector<double> known;
    std::ranges::copy_if(values, std::back_inserter(known), [](double x) { return !std::isnan(x); });
    if (known.empty()) return {};
    const double mean = mean_of(known);
    if (known.size() == 1) return {mean};
    double squares = 0;
    for (const double value : known) squares += (value - mean) * (value - mean);
    const double count = known.size();
    const double reach =
        quantile(boost::math::students_t(count - 1), 0.975) * std::sqrt(squares / (count - 1) / count);
    return {mean, mean - reach, mean + reach};
}

}  // namespace esr
