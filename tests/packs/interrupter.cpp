// In the middle of an export, sends its own process the signal whose number is in SIGNAL. With none, it dawdles.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <opweave/pack.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "interrupter") {
  pack.rule("aten::relu", since(9), [](Context& cx, Value x) {
    const char* number = std::getenv("SIGNAL");
    if (number != nullptr) {
      std::raise(std::atoi(number));
    } else {
      usleep(300'000);
    }
    return cx.op("Relu", {x});
  });
}
