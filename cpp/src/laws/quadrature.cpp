#include "laws/quadrature.hpp"

#include <algorithm>

namespace condist {
namespace {

// A panel holds about this share of the law at most, and of the tail that it is in. They set the
// error where the function has a step or a kink, which tests/distribution/test_one_law.py bounds.
constexpr double kShareOfLaw = 1.0 / 256, kShareOfTail = 1.0 / 12;
// Up to this many whole numbers between two knots are each a node.
constexpr double kMostCells = 24;
// Beyond this, doubles do not hold the halves between whole numbers.
constexpr double kLargestCell = 1e15;

}  // namespace

void Quadrature::prepare(const ScalarLaw& law, bool weighted, double from) {
  law_ = &law;
  weighted_ = weighted;
  nodes_.clear();
  weights_.clear();
  const Vector& atoms = law.atoms();
  const bool whole = law.axis().whole && !law.discrete();
  total_ = whole ? 1.0 : 1 - law.atom_mass(length(atoms));
  for (Index i = 0; !whole && i < length(atoms); ++i) {
    if (atoms[i] > from) add(atoms[i], law.atom_mass(i + 1) - law.atom_mass(i));
  }
  if (law.discrete()) return;

  law.knots(knots_);
  const double half = 0.5 * whole;
  Edge last = nearer_edge(std::max(from + half, knots_.front() - half));
  for (const double knot : knots_) {
    if (knot <= from) continue;
    // A whole knot is a stretch of its own, since it may be an atom.
    for (const double at : {knot - half, knot + half}) {
      if (at <= last.at) continue;
      const Edge next = nearer_edge(at);
      add_stretch(last, next);
      last = next;
    }
  }
}

Quadrature::Edge Quadrature::edge(double at, double side) const {
  if (!law_->axis().whole) return {at, side, law_->smooth_beyond(at, side).mass};
  return {at, side, side > 0 ? law_->below(at) : law_->above(at)};
}

// Masses are counted from the nearer end, so that they keep their precision in both tails.
Quadrature::Edge Quadrature::nearer_edge(double at) const {
  const Edge below = edge(at, 1);
  return below.mass < 0.9 * total_ ? below : edge(at, -1);
}

void Quadrature::add(double node, double weight) {
  nodes_.push_back(node);
  weights_.push_back(weight);
}

void Quadrature::add_stretch(Edge low, Edge high) {
  const auto between = [&](const Edge& a, const Edge& b) {
    return std::max(a.side == b.side ? a.side * (b.mass - a.mass) : total_ - a.mass - b.mass, 0.0);
  };
  const double mass = between(low, high), span = high.at - low.at;
  if (!(mass > 0)) return;
  const double share_of_tail = mass / std::max({low.mass, high.mass, mass});
  double step = span / std::ceil(std::max(mass / kShareOfLaw, share_of_tail / kShareOfTail));
  const bool whole = law_->axis().whole && std::max(-low.at, high.at) < kLargestCell;
  // An odd count of whole numbers has one in the middle.
  if (whole) step = span <= kMostCells ? 1.0 : std::max(2 * std::floor(step / 2) - 1, 1.0);

  for (Edge last = low; last.at < high.at;) {
    double at = last.at + step;
    if (!whole && (at <= last.at || at > high.at - step / 2)) at = high.at;
    if (at > high.at) at = last.at + 2 * std::ceil((high.at - last.at) / 2) - 1;
    const Edge next =
        at == high.at || !weighted_ ? Edge{at, high.side, high.mass} : edge(at, high.side);
    add_panel(last.at, at, between(last, next));
    last = next;
  }
}

// Three-point Gauss-Legendre. For whole numbers, the nearest such nodes that are whole, with the
// weights that then sum a quadratic exactly.
void Quadrature::add_panel(double low, double high, double mass) {
  const bool whole = law_->axis().whole;
  const double span = high - low, middle = low / 2 + high / 2;
  if (whole && span <= 1) return add(round_whole(middle), mass);
  double reach = std::sqrt(0.15) * span;
  if (whole) reach = std::round(reach);
  const double ratio = span / reach, outer = reach > 0 ? ratio * ratio / 24 : 0.0;
  const double side = whole ? outer * (1 - 1 / (span * span)) : outer;
  const double nodes[] = {middle - reach, middle, middle + reach};
  const double plain[] = {side, 1 - 2 * side, side};
  double shares[3] = {};
  for (int k = 0; weighted_ && k < 3; ++k) shares[k] = plain[k] * law_->density(nodes[k]);
  const double total = shares[0] + shares[1] + shares[2];
  for (int k = 0; k < 3; ++k) add(nodes[k], mass * (total > 0 ? shares[k] / total : plain[k]));
}

double Quadrature::upper_mean(const ScalarLaw& law, double level) {
  const double quantile = level < 0.5 ? law.icdf(level) : law.iccdf(1 - level);
  if (level >= 1) return quantile;
  prepare(law, true, quantile);
  // Far down the lower tail, gaps from the quantile would cancel.
  const double origin = level < 0.5 ? law.icdf(0.5) : quantile;
  double mass = 0, moment = 0;
  for (Index i = 0; i < length(nodes_); ++i) {
    mass += weights_[i];
    moment += weights_[i] * (nodes_[i] - origin);
  }
  // An atom at the quantile counts for the part of its step that is above the level.
  if (const double part = std::min(1 - level - mass, law.pmf(quantile)); part > 0) {
    mass += part;
    moment += part * (quantile - origin);
  }
  return mass > 0 ? origin + moment / mass : quantile;
}

}  // namespace condist
