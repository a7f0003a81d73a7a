// The PyTorch graph as text, for people. It is no stable format.
#pragma once

#include "ir/torch/program.hpp"

namespace opweave::impl { std::string graph_text(const Program& program); }  // namespace opweave::impl
