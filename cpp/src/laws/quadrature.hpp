// Weighted nodes that stand for a law, for the mean of any function of it.
#pragma once

#include "laws/scalar_law.hpp"

namespace condist {

/// Each atom is a node with its own mass. The rest is cut into panels, whose nodes share exactly
/// the panel's mass. Every node is a value that the law can take.
class Quadrature {
 public:
  /// Covers the values above `from`. The nodes alone take less time than with their weights.
  void prepare(const ScalarLaw& law, bool weighted, double from = -kInfinity);
  const Vector& nodes() const { return nodes_; }
  const Vector& weights() const { return weights_; }

  /// The mean of the quantiles above `level`, on the line.
  double upper_mean(const ScalarLaw& law, double level);

 private:
  /// A point between panels, with the mass that lies beyond it on `side`: 1 below, or -1 above.
  struct Edge {
    double at, side, mass;
  };

  Edge edge(double at, double side) const;
  Edge nearer_edge(double at) const;
  void add(double node, double weight);
  void add_stretch(Edge low, Edge high);
  void add_panel(double low, double high, double mass);

  const ScalarLaw* law_ = nullptr;
  bool weighted_ = false;
  double total_ = 0;  // The mass that the panels share.
  Vector knots_, nodes_, weights_;
};

}  // namespace condist
