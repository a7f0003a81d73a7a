#include "support/report_paths.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <set>

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t nowhere = std::string_view::npos;
/// The model may have been captured on Windows.
constexpr std::string_view separators = "/\\";

bool is_absolute(std::string_view path) {
  const bool drive = path.size() > 2 && std::isalpha(static_cast<unsigned char>(path[0])) != 0 && path[1] == ':' &&
                     separators.find(path[2]) != nowhere;
  return drive || path.starts_with('/') || path.starts_with("\\\\");
}

/// With a final slash. Empty if paths from there would show the home folder.
std::string project_folder() {
  std::error_code error;
  const std::string folder = (fs::current_path(error) / "").string();
  const char* home = std::getenv("HOME");  // NOLINT(concurrency-mt-unsafe): nothing here sets it
  const bool above_home = home != nullptr && std::string_view(home).starts_with(folder);
  return folder == "/" || above_home ? "" : folder;
}

class Shortener {
 public:
  /// Tells of a path that a message may hold. Where one has spaces, nothing else shows its end.
  void expect(const fs::path& path) {
    std::error_code error;
    for (fs::path known : {path, fs::weakly_canonical(fs::absolute(path, error), error)}) {
      for (; known.is_absolute() && known.has_relative_path(); known = known.parent_path()) known_.insert(known);
    }
  }

  void shorten_path(std::string& path) const {
    if (!is_absolute(path)) return;
    path.resize(path.find_last_not_of(separators) + 1);
    std::size_t start = path.find_last_of(separators) + 1;
    if (!project_.empty() && path.starts_with(project_)) start = path.find_first_not_of('/', project_.size());
    for (const std::string_view packages : {"site-packages", "dist-packages"}) {
      if (const std::size_t at = path.rfind(packages); at != nowhere && at + packages.size() < path.size()) {
        start = at + packages.size() + 1;
      }
    }
    path.erase(0, start);
  }

  void shorten_text(std::string& text) const {
    for (std::size_t at = 0; at < text.size(); ++at) {
      const std::size_t length = path_length(text, at);
      if (length == 0) continue;
      std::string path = text.substr(at, length);
      shorten_path(path);
      text.replace(at, length, path);
    }
  }

  void shorten(Location& location) const {
    shorten_path(location.file);
    shorten_text(location.code);
  }

  void shorten(std::vector<Attempt>& attempts) const {
    for (Attempt& attempt : attempts) {
      shorten_text(attempt.detail);
      shorten_path(attempt.rule.source);
    }
  }

 private:
  /// Of the absolute path that starts at `at`, or 0.
  [[nodiscard]] std::size_t path_length(std::string_view text, std::size_t at) const {
    const char before = at > 0 ? text[at - 1] : ' ';
    const std::string_view rest = text.substr(at);
    if (!is_absolute(rest) || std::string_view(" \t\n'\"`([{=,:").find(before) == nowhere) return 0;
    if (before == ':' && rest.starts_with("//") && !rest.starts_with("///")) return 0;  // a web address
    std::size_t known = 0;
    for (const std::string& path : known_) {
      if (rest.starts_with(path)) known = std::max(known, path.size());
    }
    const bool quoted = before == '\'' || before == '"' || before == '`';
    const std::string_view ends = quoted ? std::string_view(&before, 1) : " \t\n'\"`)]},;";
    const std::string_view path = rest.substr(0, rest.find_first_of(ends, known));
    // A division, as in "a /b" or "a // 2", has no folder.
    return path.find_first_of(separators, path.find_first_not_of(separators)) != nowhere ? path.size() : 0;
  }

  std::string project_ = project_folder();
  std::set<std::string> known_;
};

}  // namespace

Report without_absolute_paths(Report report, const Config& config) {
  if (config.report_paths) return report;
  Shortener paths;
  std::error_code error;
  for (const fs::path& path :
       {fs::path(report.model), config.output, config.verify_data, fs::path(config.profile), config.file,
        config.calibration, fs::path(config.weights), fs::temp_directory_path(error)}) {
    paths.expect(path);
  }
  for (const fs::path& path : config.reports) paths.expect(path);
  for (const fs::path& path : config.plugin_dirs) paths.expect(path);

  paths.shorten_path(report.model);
  for (Problem& problem : report.problems) {
    paths.shorten_text(problem.message);
    paths.shorten_text(problem.arguments);
    paths.shorten(problem.location);
    paths.shorten(problem.rules_tried);
    for (std::string& step : problem.next_steps) paths.shorten_text(step);
  }
  for (Dispatch& dispatch : report.dispatches) {
    paths.shorten_text(dispatch.arguments);
    paths.shorten(dispatch.location);
    paths.shorten_path(dispatch.rule.source);
    paths.shorten(dispatch.rules_tried);
  }
  for (Comparison& comparison : report.comparisons) paths.shorten_text(comparison.detail);
  return report;
}

}  // namespace opweave::impl
