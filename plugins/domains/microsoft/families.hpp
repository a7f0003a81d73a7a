// The families of this pack, each in the file of its name. Each declares the com.microsoft operators that it emits.
#pragma once

#include <opweave/weave.hpp>

namespace opweave::microsoft {

void add_attention(Pack& pack, Domain& domain);
void add_layers(Pack& pack, Domain& domain);
void add_block_quantized(Pack& pack, Domain& domain);

}  // namespace opweave::microsoft
