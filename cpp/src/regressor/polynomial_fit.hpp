#pragma once

#include "regressor/local_fit.hpp"

namespace condist {

std::unique_ptr<LocalFit> polynomial_fit(const Basis& basis);

}  // namespace condist
