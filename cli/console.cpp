#include "console.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "support/escape.hpp"
#include "support/os/streams.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto time_before_bar = 250ms;
constexpr auto time_between_drawings = 50ms;
constexpr std::size_t bar_width = 30;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets any
  return value == nullptr ? "" : value;
}

spdlog::level::level_enum level_of(Verbosity verbosity) {
  if (verbosity == Verbosity::quiet) return spdlog::level::err;
  return verbosity == Verbosity::normal ? spdlog::level::info : spdlog::level::debug;
}

void write(spdlog::logger& log, spdlog::level::level_enum level, std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  if (!text.empty()) log.log(level, spdlog::string_view_t(text.data(), text.size()));
}

}  // namespace

Console::Console(Verbosity verbosity)
    : verbosity_(verbosity),
      terminal_(impl::is_standard_error_a_terminal() && variable("TERM") != "dumb"),
      style_{.colour = terminal_ && variable("NO_COLOR").empty(), .exhaustive = verbosity == Verbosity::verbose},
      log_(std::make_unique<spdlog::logger>("opweave", std::make_shared<spdlog::sinks::stderr_sink_mt>())),
      next_drawing_(start_ + time_before_bar) {
  log_->set_pattern("%v");
  log_->set_level(level_of(verbosity));
}

Console::~Console() { erase_bar(); }

void Console::debug(std::string_view text) {
  if (verbosity_ != Verbosity::verbose) return;
  erase_bar();
  const auto elapsed = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start_);
  write(*log_, spdlog::level::debug, impl::cat('[', elapsed.count(), " ms] ", impl::printable(text)));
}

void Console::info(std::string_view text) {
  erase_bar();
  write(*log_, spdlog::level::info, impl::printable(text));
}

void Console::graph(std::string_view text) {
  erase_bar();
  write(*log_, spdlog::level::err, text);
}

void Console::show(const Report& report) {
  erase_bar();
  if (verbosity_ != Verbosity::quiet) {
    write(*log_, report.ok() ? spdlog::level::warn : spdlog::level::err, to_text(report, style_));
    return;
  }
  std::vector<Problem> errors = report.problems;
  std::erase_if(errors, [](const Problem& problem) { return problem.severity != Severity::error; });
  write(*log_, spdlog::level::err, to_text(errors, style_));
}

void Console::show(const std::vector<Problem>& problems) { show(Report{.problems = problems}); }

void Console::progress(std::uint64_t done, std::uint64_t total) {
  if (!terminal_ || verbosity_ == Verbosity::quiet || total == 0 || Clock::now() < next_drawing_) return;
  next_drawing_ = Clock::now() + time_between_drawings;
  const std::size_t filled = std::min(done, total) * bar_width / total;
  const std::string line = impl::cat("\rwriting [", std::string(filled, '#'), std::string(bar_width - filled, '.'),
                                     "] ", done >> 20U, " of ", total >> 20U, " MiB");
  std::fputs(line.c_str(), stderr);
  bar_shown_ = true;
}

void Console::erase_bar() {
  if (bar_shown_) std::fputs("\r\x1b[K", stderr);
  bar_shown_ = false;
}

}  // namespace opweave::cli
