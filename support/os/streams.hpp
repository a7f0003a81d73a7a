// The process's standard streams.
#pragma once

#include <filesystem>

namespace opweave::impl {

bool is_standard_error_a_terminal();
/// Whether writing to `path` and to standard output would reach one file. A terminal or /dev/null does not count.
bool is_standard_output(const std::filesystem::path& path);
/// A file that is opened later would take the number of a closed stream, and get the messages written into it.
void occupy_closed_streams();

}  // namespace opweave::impl
