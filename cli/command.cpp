#include "command.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "support/escape.hpp"

namespace opweave::cli {

std::string Invocation::value(const std::string& key) const { return arguments.last(key); }

bool Invocation::json() const { return value("json") == "true"; }

std::vector<std::string> rule_options() {
  return {"opset", "profile", "deny", "packs", "pack_options", "plugin_dirs", "disable"};
}

std::vector<std::string> model_options() {
  std::vector<std::string> options = rule_options();
  options.insert(options.end(), {"program", "trust_remote_code", "shapes", "dtypes", "cut", "expose"});
  return options;
}

Status status_of(const std::vector<Problem>& problems) {
  Status status = done;
  for (const Problem& problem : problems) {
    if (problem.severity != Severity::error) continue;
    status = std::max(status, problem.id == Diagnostic::bad_config ? misused : failed);
  }
  return status;
}

Status conclude(const Invocation& invocation, const std::vector<Problem>& problems) {
  invocation.console.show(problems);
  return status_of(problems);
}

void print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

std::string table_of(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], impl::printable(row[i]).size());
  }
  std::string out;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = impl::printable(row[i]);
      line += cell + std::string(widths[i] - cell.size() + 2, ' ');
    }
    out += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return out;
}

}  // namespace opweave::cli
