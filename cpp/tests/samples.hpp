#pragma once

#include <random>

#include "condist/array.hpp"

namespace condist::testing {

/// A row-major matrix, of uniform numbers unless they are given.
struct Table {
  Table(Index rows, Index columns, std::mt19937_64& rng) : values(rows * columns), cols(columns) {
    for (double& value : values) value = static_cast<double>(rng() >> 11) * 0x1p-53;
  }
  Table(Vector given, Index columns) : values(std::move(given)), cols(columns) {}
  operator Matrix() const { return {values.data(), rows(), cols}; }
  const double* operator[](Index row) const { return values.data() + row * cols; }
  Index rows() const { return length(values) / cols; }

  Vector values;
  Index cols;
};

}  // namespace condist::testing
