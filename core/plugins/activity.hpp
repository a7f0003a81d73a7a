// Whose code each thread is running, for the last words after a crash.
#pragma once

#include <utility>

namespace opweave::impl {

/// Marks the time that a plugin's code runs. Both texts outlive it.
class Activity {
 public:
  Activity(const char* plugin, const char* op) : plugin(plugin), op(op), outer_(std::exchange(innermost_, this)) {}
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity() { innermost_ = outer_; }

  /// Null if no plugin is running on this thread.
  static const Activity* current() { return innermost_; }

  const char* plugin;
  const char* op;  ///< empty while the plugin is loaded, and for a reader

 private:
  static inline thread_local const Activity* innermost_ = nullptr;
  const Activity* outer_;
};

}  // namespace opweave::impl
