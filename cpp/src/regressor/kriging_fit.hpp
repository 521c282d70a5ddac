#pragma once

#include "regressor/local_fit.hpp"

namespace condist {

std::unique_ptr<LocalFit> kriging_fit();

}  // namespace condist
