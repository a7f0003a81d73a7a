// The last words of a process that crashes.
#pragma once

#include <initializer_list>
#include <string_view>

namespace opweave::impl {

/// Calls `last_words` on a segmentation fault, an abort or the like, also with a full stack. The signal then ends the
/// process as it would have.
void on_crash(void (*last_words)());
/// Writes to standard error, in a way that is safe in `last_words`. Control characters but the newline become '?'.
void write_last_words(std::initializer_list<std::string_view> parts);

}  // namespace opweave::impl
