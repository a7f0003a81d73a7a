// Signals that would end an export before it has removed its unfinished files.
#pragma once

namespace opweave::impl {

/// From now on the first SIGINT, SIGTERM or SIGHUP is only noted, and the signals for a closed pipe or too large a file
/// become errors in writing.
void defer_interruptions();
bool was_interrupted();
/// Ends the process by the noted signal, if there is one, so that a shell's loop stops too.
void resume_interruption();

}  // namespace opweave::impl
