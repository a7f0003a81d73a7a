#include "support/os/crash.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <tuple>

namespace opweave::impl {
namespace {

void (*say_last_words)() = nullptr;  // a handler can reach nothing but a global

}  // namespace

void on_crash(void (*last_words)()) {
  static std::array<char, 1 << 16> spare_stack;
  const stack_t stack{.ss_sp = spare_stack.data(), .ss_size = spare_stack.size()};
  sigaltstack(&stack, nullptr);
  say_last_words = last_words;
  struct sigaction handling{};
  handling.sa_handler = [](int number) {
    say_last_words();
    std::raise(number);
  };
  handling.sa_flags = SA_RESETHAND | SA_ONSTACK;
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction before{};
    sigaction(number, nullptr, &before);
    if (before.sa_handler == SIG_DFL) sigaction(number, &handling, nullptr);  // a sanitizer has more to say
  }
}

void write_last_words(std::initializer_list<std::string_view> parts) {
  std::array<char, 2048> line{};
  std::size_t length = 0;
  for (const std::string_view part : parts) {
    for (const char letter : part.substr(0, line.size() - length))
      line[length++] = letter >= 0 && letter < ' ' && letter != '\n' ? '?' : letter;
  }
  std::ignore = write(STDERR_FILENO, line.data(), length);
}

}  // namespace opweave::impl
