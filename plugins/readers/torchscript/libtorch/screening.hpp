// Looks at a TorchScript archive before libtorch loads it, and runs nothing of it.
#pragma once

#include <caffe2/serialize/read_adapter_interface.h>

#include <memory>

namespace opweave::torchscript {

/// Fails if a weight is too short or, unless the file is `trusted`, if loading would do more than unpack weights.
void screen(const std::shared_ptr<caffe2::serialize::ReadAdapterInterface>& bytes, bool trusted);

}  // namespace opweave::torchscript
