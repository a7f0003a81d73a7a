// torch.export.save writes a GPU tensor's copy in host memory, but records the strides that it had on the device.
#pragma once

#include <opweave/reader.hpp>

namespace opweave::pt2 {

/// How a weight of another device lies in a member of `bytes` bytes, or none if it was not saved.
/// `sharing` has the recorded layouts of all weights in that member, in the archive's order.
std::optional<WeightLayout> layout_in_host_copy(const WeightLayout& recorded, const std::vector<WeightLayout>& sharing,
                                                std::uint64_t bytes);

}  // namespace opweave::pt2
