#include "workflows/study_store.hpp"

#include <fmt/core.h>

#include "io/store/findings.hpp"
#include "workflows/resume.hpp"

namespace esr::workflows {

StudyStore::StudyStore(const Context& context, const Output& output, std::string study)
    : context_(context),
      study_(std::move(study)),
      store_(output.path.empty() ? nullptr : output.open_store(context, output.path)) {}

void StudyStore::keep_reading(Model& model, const ModelOptions& options) const {
    keep_first_reading(context_, reader().get(), options, model, [](const Model&) { return true; });
}

void StudyStore::begin(const std::string& gist, const std::function<void(Fingerprint&)>& inputs) {
    const auto sum = [&](int version) {
        Fingerprint fingerprint(version);
        inputs(fingerprint);
        return fingerprint.sum;
    };
    const std::string mark =
        fmt::format(" (fingerprint {}:{:08x})", Fingerprint::kVersion, sum(Fingerprint::kVersion));
    settings_ = gist + mark;
    if (!store_) return;
    if (!reader()) return begin_study(*store_, {study_, settings_}, context_.command);
    const std::string path = reader()->path();
    const StudyHeader stored = is_study_store(*reader()) ? read_study_header(*reader()) : StudyHeader();
    if (stored.study != study_) refuse_store(path + ": this is not a store of esr " + study_);
    if (!stored.settings.ends_with(mark) &&
        stored.settings != fmt::format("{} (inputs {:08x})", gist, sum(1))) {
        refuse_store(fmt::format("{}: this store is from another run: it has {}, and this command has {}",
                                 path, stored.settings, settings_));
    }
    // The tasks go on under the words that they were begun with.
    settings_ = stored.settings;
}

void StudyStore::finish(const Findings& findings) const {
    if (store_) write_findings(*store_, findings);
}

}  // namespace esr::workflows
