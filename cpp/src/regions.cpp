#include "regions.hpp"

#include <algorithm>

#include "kernel_math.hpp"
#include "steps.hpp"

namespace condist {
namespace {

// With this many points, interpolating the density misplaces a region's ends by about 1e-4 of a
// bandwidth. The mass inside them is exact all the same.
constexpr Index kGridPoints = 768;
constexpr double kMaxWholeNumbers = 2048;
constexpr double kNegligible = 1e-7;

}  // namespace

void Regions::prepare(const ScalarLaw& law) {
  law_ = &law;
  points_.clear();
  heights_.clear();
  counted_ = law.discrete();
  if (counted_) {
    points_ = law.atoms();
    for (Index i = 0; i < length(points_); ++i) {
      heights_.push_back(law.atom_mass(i + 1) - law.atom_mass(i));
    }
  } else if (law.axis().whole) {
    const double low = law.icdf(kNegligible), count = law.icdf(1 - kNegligible) - low + 1;
    counted_ = count <= kMaxWholeNumbers;
    for (double k = 0; counted_ && k < count; ++k) {
      points_.push_back(low + k);
      heights_.push_back(law.pmf(low + k));
    }
  }
  if (counted_) {
    by_mass_ = sorter_.sort(length(points_), [&](Index i) { return -heights_[i]; });
    return;
  }
  law.knots(knots_);
  const Index parts = std::max<Index>(2, kGridPoints / length(knots_));
  for (Index i = 1; i < length(knots_); ++i) {
    for (Index k = 0; k < parts; ++k) {
      points_.push_back(knots_[i - 1] + (knots_[i] - knots_[i - 1]) * k / parts);
    }
  }
  points_.push_back(knots_.back());
  for (const double point : points_) heights_.push_back(law.density(point));
}

double Regions::mode() const {
  if (counted_) return points_[by_mass_[0].index];
  const ScalarLaw& law = *law_;
  const Index peak = std::max_element(heights_.begin(), heights_.end()) - heights_.begin();
  double best = points_[peak], height = heights_[peak];
  double step = std::max(best - points_[std::max<Index>(peak - 1, 0)],
                         points_[std::min(peak + 1, length(points_) - 1)] - best);
  for (int halving = 0; halving < 30; ++halving) {
    step /= 2;
    for (const double y : {best - step, best + step}) {
      const double found = law.density(y);
      if (found > height) std::tie(best, height) = std::pair(y, found);
    }
  }
  // An atom is the mode if it outweighs one kernel's width of the density's peak.
  double mass = height * (law.axis().whole ? 1.0 : law.mean_width());
  for (const double atom : law.atoms()) {
    if (law.pmf(atom) > mass) std::tie(best, mass) = std::pair(atom, law.pmf(atom));
  }
  return law.axis().whole ? round_whole(best) : wrap(best, law.axis().period);
}

double Regions::cut(double height) {
  ends_.clear();
  if (heights_[0] >= height) ends_.push_back(points_[0]);
  for (Index i = 1; i < length(points_); ++i) {
    if ((heights_[i - 1] >= height) == (heights_[i] >= height)) continue;
    const double share = (height - heights_[i - 1]) / (heights_[i] - heights_[i - 1]);
    ends_.push_back(points_[i - 1] + share * (points_[i] - points_[i - 1]));
  }
  if (heights_.back() >= height) ends_.push_back(points_.back());
  const auto smooth_below = [&](double y) {
    const Vector& atoms = law_->atoms();
    const Index passed = std::upper_bound(atoms.begin(), atoms.end(), y) - atoms.begin();
    return law_->below(y) - law_->atom_mass(passed);
  };
  double mass = 0;
  for (Index i = 0; i < length(ends_); i += 2) {
    mass += smooth_below(ends_[i + 1]) - smooth_below(ends_[i]);
  }
  return mass;
}

Vector Regions::heaviest_points(double level) const {
  std::vector<bool> chosen(points_.size());
  double mass = 0;
  for (const Keyed& item : by_mass_) {
    chosen[item.index] = true;
    if ((mass -= item.key) >= level - Steps::tolerance(length(points_))) break;
  }
  Vector ends;
  for (Index i = 0; i < length(points_); ++i) {
    if (!chosen[i]) continue;
    if (i == 0 || !chosen[i - 1]) ends.insert(ends.end(), 2, points_[i]);
    ends.back() = points_[i];
  }
  return ends;
}

Vector Regions::with_atoms(const Vector& intervals) const {
  std::vector<std::pair<double, double>> parts;
  const Axis& axis = law_->axis();
  for (Index i = 0; i < length(intervals); i += 2) {
    parts.emplace_back(intervals[i], intervals[i + 1]);
    if (!axis.whole) continue;
    parts.back() = {std::max(round_whole(intervals[i]), axis.low),
                    std::min(round_whole(intervals[i + 1]), axis.high)};
  }
  for (const double atom : law_->atoms()) parts.emplace_back(atom, atom);
  std::sort(parts.begin(), parts.end());
  Vector ends;
  for (const auto& [low, high] : parts) {
    if (ends.empty() || low > ends.back() + axis.whole) ends.insert(ends.end(), {low, high});
    ends.back() = std::max(ends.back(), high);
  }
  return ends;
}

Vector Regions::region(double level) {
  const ScalarLaw& law = *law_;
  if (level >= 1 - kNegligible) return {law.icdf(0), law.icdf(1)};
  Vector ends;
  if (counted_) {
    ends = heaviest_points(level);
  } else {
    // Atoms have infinite density, so they come first.
    const double wanted = level - law.atom_mass(length(law.atoms()));
    double high = *std::max_element(heights_.begin(), heights_.end()), low = high;
    while (wanted > 0 && low > 0 && cut(low) < wanted) high = std::exchange(low, low / 8);
    for (int halving = 0; halving < 40 && low < high; ++halving) {
      const double middle = low / 2 + high / 2;
      (cut(middle) >= wanted ? low : high) = middle;
    }
    cut(wanted > 0 || law.atoms().empty() ? low : kInfinity);
    ends = with_atoms(ends_);
  }
  const bool joins = counted_ ? ends[0] == points_[0] && ends.back() == points_.back()
                              : ends[0] == 0 && ends.back() == law.axis().period;
  if (law.axis().period > 0 && length(ends) > 2 && joins) {
    ends.back() = ends[1];
    ends.erase(ends.begin(), ends.begin() + 2);
  }
  return ends;
}

double Regions::level_of(double y) {
  y = wrap(y, law_->axis().period);
  if (!(y >= points_.front() && y <= points_.back())) return 1;
  const Index next = std::lower_bound(points_.begin(), points_.end(), y) - points_.begin();
  if (counted_) {
    double mass = 0;
    for (const Keyed& item : by_mass_) {
      mass -= item.key;
      if (item.index == next && points_[next] == y) return std::min(mass, 1.0);
    }
    return 1;
  }
  const Vector& atoms = law_->atoms();
  if (std::binary_search(atoms.begin(), atoms.end(), y)) return 0;
  double height = heights_[next];
  if (points_[next] > y) {
    height +=
        (heights_[next - 1] - height) * (points_[next] - y) / (points_[next] - points_[next - 1]);
  }
  return std::min(cut(height) + law_->atom_mass(length(atoms)), 1.0);
}

}  // namespace condist
