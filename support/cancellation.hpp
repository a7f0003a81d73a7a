// Lets work of any depth notice that the host wants the export to end.
#pragma once

#include <chrono>
#include <functional>

namespace opweave::impl {

/// While it lives, the functions below ask `cancelled` on this thread. Its first "yes" stands.
class CancellationScope {
 public:
  explicit CancellationScope(std::function<bool()> cancelled);
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;
  ~CancellationScope();

 private:
  friend bool is_cancelled();
  friend void poll_cancellation();

  std::function<bool()> cancelled_;
  CancellationScope* outer_;
  bool was_cancelled_ = false;
  std::chrono::steady_clock::time_point next_poll_;
};

bool is_cancelled();
/// Throws ExportError if the export is cancelled.
void check_cancellation();
/// The same for inner loops: it asks the host only once in a few milliseconds.
void poll_cancellation();

}  // namespace opweave::impl
