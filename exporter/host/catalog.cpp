#include "core/plugins/check.hpp"
#include "exporter/host/state.hpp"

namespace opweave {

namespace fs = std::filesystem;

const char* version() { return OPWEAVE_VERSION; }

Catalog::Catalog() : state_(std::make_shared<State>()) {}

Catalog Catalog::discover(const Config& config) {
  Catalog catalog;
  impl::report_failures(catalog.state_->problems, [&] {
    for (const fs::path& folder : impl::plugin_path(config)) catalog.scan(folder);
  });
  return catalog;
}

void Catalog::scan(const fs::path& path) { state_->scan(path); }

std::vector<Problem> Catalog::check(const fs::path& library) const {
  std::vector<Problem> problems;
  impl::report_failures(problems, [&] { problems = impl::check_pack(library, state_->plugins); });
  return problems;
}

const std::vector<Problem>& Catalog::problems() const { return state_->problems; }

}  // namespace opweave
