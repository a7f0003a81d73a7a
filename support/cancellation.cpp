#include "support/cancellation.hpp"

#include <utility>

#include "support/errors.hpp"

namespace opweave::impl {
namespace { thread_local CancellationScope* innermost_scope = nullptr; }  // namespace

CancellationScope::CancellationScope(std::function<bool()> cancelled)
    : cancelled_(std::move(cancelled)), outer_(std::exchange(innermost_scope, this)) {}

CancellationScope::~CancellationScope() { innermost_scope = outer_; }

bool is_cancelled() {
  CancellationScope* scope = innermost_scope;
  if (scope == nullptr || !scope->cancelled_) return false;
  scope->was_cancelled_ = scope->was_cancelled_ || scope->cancelled_();
  return scope->was_cancelled_;
}

void check_cancellation() {
  if (is_cancelled()) throw ExportError(Diagnostic::cancelled, "the export was interrupted");
}

void poll_cancellation() {
  CancellationScope* scope = innermost_scope;
  if (scope == nullptr || !scope->cancelled_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < scope->next_poll_ && !scope->was_cancelled_) return;
  scope->next_poll_ = now + std::chrono::milliseconds(2);
  check_cancellation();
}

}  // namespace opweave::impl
