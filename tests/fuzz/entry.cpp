// libFuzzer's entry point. Each target is this program under another name.
#include "targets.hpp"

namespace { std::string target; }

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** argv) {
  target = std::filesystem::path(**argv).filename();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const opweave::impl::fuzz::Targets targets(opweave::impl::describe_plugin(*opw_pack_entry()));
  std::ignore = targets.run(target, {data, size});
  return 0;
}
