#include "exporter/report/files.hpp"

#include <algorithm>

#include "exporter/config/options.hpp"
#include "exporter/write/content.hpp"
#include "exporter/write/data_files.hpp"
#include "support/errors.hpp"
#include "support/os/temporary_file.hpp"
#include "support/report_paths.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

void write_report(const fs::path& path, const Config& config, std::vector<UsedFile> others, const Report& report) {
  const ReportFormat format = report_format(path);
  for (const fs::path& other : config.reports) {
    if (report_format(other) != format) others.push_back({other, "another report"});
  }
  const OutputPath destination = resolve_output(path, others);
  if (std::error_code error; !destination.stream && fs::is_symlink(path, error)) refuse_data_file(path);
  const Report shown = without_absolute_paths(report, config);
  Content content;
  content.append(format == ReportFormat::html ? to_html(shown) : to_sarif(shown, config.detailed_report));
  TemporaryFile file(destination);
  content.write_to(file);
  file.publish();
}

}  // namespace

bool wants_dispatches(const Config& config) {
  try {
    return config.detailed_report || std::ranges::count(config.reports, ReportFormat::html, report_format) > 0;
  } catch (const ConfigError&) {
    return false;  // write_reports tells of it
  }
}

void write_reports(const Config& config, const std::vector<UsedFile>& others, Report& report) {
  std::vector<fs::path> written;
  std::vector<fs::path> left = config.reports;
  while (!left.empty()) {
    const fs::path path = left.back();
    left.pop_back();
    try {
      write_report(path, config, others, report);
      written.push_back(path);
      continue;
    } catch (const ExportError& stop) {
      report.problems.push_back({.id = stop.id(), .message = stop.what()});
    } catch (const ConfigError& error) {
      report.problems.push_back({.id = Diagnostic::bad_config, .message = error.what()});
    }
    // Those that are written no longer tell the truth.
    left.insert(left.end(), written.begin(), written.end());
    written.clear();
  }
}

}  // namespace opweave::impl
