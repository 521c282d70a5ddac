// The laws of a vector's later coordinates, once its leading ones are known.
#pragma once

#include "condist/laws.hpp"

namespace condist {

/// `leading` has a row per law. Values that a law rules out teach nothing, and leave it
/// unsupported.
std::shared_ptr<Laws> given_laws(const Laws& laws, Matrix leading, Index budget);

}  // namespace condist
