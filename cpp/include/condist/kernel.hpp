#pragma once

namespace condist {

/// The kernel (1 - u^2)^p on [-1, 1], numbered by p.
enum class Kernel { box, epanechnikov, biweight, triweight };

}  // namespace condist
