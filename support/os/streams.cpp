#include "support/os/streams.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace opweave::impl {

bool is_standard_error_a_terminal() { return ::isatty(STDERR_FILENO) != 0; }

bool is_standard_output(const std::filesystem::path& path) {
  struct stat file{};
  struct stat out{};
  return ::stat(path.c_str(), &file) == 0 && ::fstat(STDOUT_FILENO, &out) == 0 && !S_ISCHR(file.st_mode) &&
         file.st_dev == out.st_dev && file.st_ino == out.st_ino;
}

void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

}  // namespace opweave::impl
