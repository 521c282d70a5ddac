// Draws from one coordinate of a mixture in constant time: a uniform number picks a component,
// and what is left of it picks the place within that component.
#pragma once

#include "condist/mixture.hpp"

namespace condist {

class Draws {
 public:
  void draw(const Mixture& mixture, Index coordinate, const Axis& axis, Kernel kernel,
            const double* uniforms, Index count, double* out);

 private:
  Vector sums_;
  std::vector<Index> guide_;
};

}  // namespace condist
