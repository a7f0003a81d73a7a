#include "support/os/process.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace opweave::impl {

int replace_process(const std::vector<std::string>& words, const std::map<std::string, std::string>& variables) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
  for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  ::execvp(arguments.front(), arguments.data());
  return errno;
}

}  // namespace opweave::impl
