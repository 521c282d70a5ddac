#include "laws/integrals.hpp"

#include <algorithm>

#include "base/kernel_math.hpp"
#include "base/steps.hpp"

namespace condist {
namespace {

constexpr double kTurn = 6.283185307179586;
// Four Gauss-Legendre nodes on [0, 1]: exact for the square of a cubic CDF.
constexpr double kNodes[] = {0.06943184420297371, 0.33000947820757187, 0.6699905217924281,
                             0.9305681557970262};
constexpr double kWeights[] = {0.17392742256872692, 0.32607257743127305, 0.32607257743127305,
                               0.17392742256872692};
// Over more whole numbers than this, a sum is taken as the integral that it approximates.
constexpr double kMaxCells = 24;

// Calls node(y, at, weight) over [a, b], where the CDF at y is law.below(at).
template <class Node>
void integrate(const ScalarLaw& law, double a, double b, Node node) {
  const auto cell = [&](double from, double to) {
    if (to > from) node(from / 2 + to / 2, std::floor(from) + 0.5, to - from);
  };
  if (law.discrete()) return node(a / 2 + b / 2, a / 2 + b / 2, b - a);
  if (law.axis().whole && std::abs(a) < 1e15 && std::abs(b) < 1e15) {
    const double first = std::min(std::ceil(a), b), last = std::max(std::floor(b), first);
    cell(a, first);
    cell(last, b);
    a = first;
    b = last;
    if (b - a <= kMaxCells) {
      for (; a < b; ++a) cell(a, a + 1);
      return;
    }
  }
  for (int k = 0; k < 4; ++k) {
    const double y = a + (b - a) * kNodes[k];
    node(y, y, (b - a) * kWeights[k]);
  }
}

// The CDF continued round a circle, rising by 1 each lap.
double unwrapped(const ScalarLaw& law, double y) {
  const double period = law.axis().period, laps = std::floor(y / period);
  return laps + law.below(std::max(y - laps * period, 0.0));
}

// The CRPS is the integral over t of (p - [y is in the set])^2, where p is the mass of the set:
// (-inf, t] on the line, or the half circle (t, t + period / 2] for t in half a period.
double held(const ScalarLaw& law, double t) {
  const double half = law.axis().period / 2;
  return half > 0 ? law.below(t + half) - law.below(t) : law.below(t);
}

}  // namespace

double circular_mean(const Mixture& mixture, Index coordinate, double period, Kernel kernel) {
  double cosine = 0, sine = 0, width = 0, shrink = 1;
  for (Index k = 0; k < mixture.size(); ++k) {
    if (mixture.width(coordinate, k) != width) {
      // The series of the kernel's characteristic function, which is negative for wide ones.
      width = mixture.width(coordinate, k);
      const double angle = kTurn * width / period, order = 2 * static_cast<int>(kernel) + 1;
      double term = shrink = 1;
      for (int j = 2; j < 200 && std::abs(term) > 1e-17; j += 2) {
        shrink += term *= -angle * angle / (j * (j + order));
      }
    }
    const double angle = kTurn * (mixture.centre(coordinate)[k] / period);
    cosine += mixture.weights[k] * shrink * std::cos(angle);
    sine += mixture.weights[k] * shrink * std::sin(angle);
  }
  return wrap(std::atan2(sine, cosine) / kTurn * period, period);
}

// The integral of weight(y - centre) times the mass on the far side of y from the centre.
template <class Weight>
double Integrals::beyond(const ScalarLaw& law, double centre, Weight weight) {
  law.knots(knots_);
  const double period = law.axis().period;
  if (period > 0) {
    for (double& knot : knots_) knot += period * std::floor((centre - knot) / period + 0.5);
    knots_.insert(knots_.end(), {centre - period / 2, centre + period / 2});
    std::sort(knots_.begin(), knots_.end());
  }
  knots_.insert(std::lower_bound(knots_.begin(), knots_.end(), centre), centre);
  const double start = period > 0 ? unwrapped(law, centre - period / 2) : 0.0;
  double total = 0;
  for (Index i = 1; i < length(knots_); ++i) {
    const bool left = knots_[i] <= centre;
    integrate(law, knots_[i - 1], knots_[i], [&](double y, double at, double step) {
      double mass;
      if (period > 0) {
        mass = left ? unwrapped(law, at) - start : start + 1 - unwrapped(law, at);
      } else {
        mass = left ? law.below(at) : law.above(at);
      }
      total += step * mass * weight(y - centre);
    });
  }
  return total;
}

double Integrals::mean(const ScalarLaw& law) {
  const double mean = std::clamp(law.unrounded_mean(), law.axis().low, law.axis().high);
  // Rounding barely moves the mean of a kernel that spans many whole numbers.
  if (!law.axis().whole || law.least_width() > kMaxCells) return mean;
  const double centre = round_whole(mean);
  return centre + beyond(law, centre, [](double gap) { return gap < 0 ? -1.0 : 1.0; });
}

double Integrals::squared_distance(const ScalarLaw& law, double centre) {
  return std::max(beyond(law, centre, [](double gap) { return 2 * std::abs(gap); }), 0.0);
}

void Integrals::prepare_crps(const ScalarLaw& law) {
  const double half = law.axis().period / 2;
  values_.clear();
  if (law.discrete() && half == 0) {
    knots_ = law.atoms();
    values_.resize(knots_.size());
    for (Index i = 0; i < length(knots_); ++i) values_[i] = law.atom_mass(i + 1);
  } else if (law.discrete()) {
    // As t grows, atoms of the first half leave the set and those of the second half enter it.
    const Vector& atoms = law.atoms();
    const Index count = length(atoms);
    const Index middle = std::lower_bound(atoms.begin(), atoms.end(), half) - atoms.begin();
    knots_.assign(1, 0.0);
    values_.assign(1, law.atom_mass(middle));
    for (Index left = 0, entered = middle; left < middle || entered < count;) {
      const bool leaves =
          entered == count || (left < middle && atoms[left] < atoms[entered] - half);
      knots_.push_back(leaves ? atoms[left++] : atoms[entered++] - half);
      values_.push_back(law.atom_mass(entered) - law.atom_mass(left));
    }
    knots_.push_back(half);
  } else {
    law.knots(knots_);
    if (half > 0) {
      const auto second = std::upper_bound(knots_.begin(), knots_.end(), half);
      for (auto knot = second; knot != knots_.end(); ++knot) *knot -= half;
      std::inplace_merge(knots_.begin(), second, knots_.end());
    }
  }

  const Index count = length(knots_);
  squares_.resize(count);
  complements_.resize(count);
  double squares = squares_[0] = 0, complements = complements_[0] = 0;
  for (Index i = 1; i < count; ++i) {
    const auto add = [&](double p, double step) {
      squares += step * p * p;
      complements += step * (1 - p) * (1 - p);
    };
    if (values_.empty()) {
      integrate(law, knots_[i - 1], knots_[i],
                [&](double, double at, double step) { add(held(law, at), step); });
    } else {
      add(values_[i - 1], knots_[i] - knots_[i - 1]);
    }
    squares_[i] = squares;
    // Kept per panel for now: on the line it must be summed from the right to keep its precision.
    complements_[i] = std::exchange(complements, 0.0);
  }
  for (Index i = count - 1; i >= 0; --i) {
    const double panel = complements_[i];
    complements_[i] = complements;
    complements += panel;
  }
}

double Integrals::crps(const ScalarLaw& law, double y) const {
  if (std::isinf(y)) return kInfinity;
  const double half = law.axis().period / 2;
  y = wrap(y, law.axis().period);
  const bool starts_outside = half == 0 || y >= half;
  if (half > 0 && starts_outside) y -= half;

  const double t = std::clamp(y, knots_.front(), knots_.back());
  const Index count = length(knots_);
  if (count == 1) return std::abs(y - t);
  const Index panel = first_not(&knots_[1], count - 2, [=](double knot) { return knot < t; });
  // Until t passes y, the indicator is 0 if y starts outside the set, and 1 if inside.
  double score = starts_outside ? squares_[panel] + complements_[panel + 1]
                                : complements_[0] - complements_[panel] + squares_[count - 1] -
                                      squares_[panel + 1];
  for (const bool passed : {false, true}) {
    integrate(law, passed ? t : knots_[panel], passed ? knots_[panel + 1] : t,
              [&](double, double at, double step) {
                const double miss = held(law, at) - (passed == starts_outside);
                score += step * miss * miss;
              });
  }
  return score + std::abs(y - t);
}

}  // namespace condist
