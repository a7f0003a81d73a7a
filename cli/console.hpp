// Messages, which go to standard error. Colour and the progress bar appear on a terminal only.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <opweave/render.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace spdlog { class logger; }

namespace opweave::cli {

enum class Verbosity : std::uint8_t { quiet, normal, verbose };

class Console {
 public:
  explicit Console(Verbosity verbosity);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  /// One line, shown with -v, after the time since the start.
  void debug(std::string_view text);
  /// One line, hidden by -q.
  void info(std::string_view text);
  /// Lines that the user asked for, so that -q does not hide them.
  void graph(std::string_view text);
  /// With -q, only the errors.
  void show(const Report& report);
  void show(const std::vector<Problem>& problems);
  /// Draws a bar once the work has lasted long enough to wait for.
  void progress(std::uint64_t done, std::uint64_t total);

 private:
  using Clock = std::chrono::steady_clock;

  void erase_bar();

  Verbosity verbosity_;
  bool terminal_;
  TextStyle style_;
  std::unique_ptr<spdlog::logger> log_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_drawing_;
  bool bar_shown_ = false;
};

}  // namespace opweave::cli
