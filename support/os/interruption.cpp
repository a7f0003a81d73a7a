#include "support/os/interruption.hpp"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace opweave::impl {
namespace {

std::atomic<int> noted_signal = 0;  // a handler can reach nothing but a global

}  // namespace

void defer_interruptions() {
  struct sigaction noting{};
  noting.sa_handler = [](int number) { noted_signal = number; };
  noting.sa_flags = SA_RESETHAND;  // so a second signal ends the process
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    sigaction(number, nullptr, &before);
    if (before.sa_handler != SIG_IGN) sigaction(number, &noting, nullptr);  // nohup has it ignored
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

bool was_interrupted() { return noted_signal != 0; }

void resume_interruption() {
  if (was_interrupted()) std::raise(noted_signal);
}

}  // namespace opweave::impl
