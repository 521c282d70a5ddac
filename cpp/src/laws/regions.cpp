#include "laws/regions.hpp"

#include <algorithm>

#include "base/kernel_math.hpp"
#include "base/steps.hpp"

namespace condist {
namespace {

// With this many points in all, and per half-width where knots are sparse, the density at a
// region's ends agrees to 3% in the tests. The mass inside them is exact all the same.
constexpr Index kGridPoints = 768;
constexpr double kPointsPerWidth = 8;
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
    counted_ = count >= 1 && count <= kMaxWholeNumbers;
    for (double k = 0; counted_ && k < count; ++k) {
      points_.push_back(low + k);
      heights_.push_back(law.pmf(low + k));
    }
  }
  if (counted_) {
    by_mass_ = sorter_.sort(length(points_), [&](Index i) { return -heights_[i]; });
    return;
  }
  by_mass_ = sorter_.sort(length(law.atoms()),
                          [&](Index i) { return law.atom_mass(i) - law.atom_mass(i + 1); });
  tabulate_density();
}

// Where the density jumps, a point appears twice, with the height on each side.
void Regions::tabulate_density() {
  const auto add = [&](double point, double at) {
    points_.push_back(point);
    heights_.push_back(law_->density(at));
  };
  law_->knots(knots_);
  const Index count = length(knots_), least = std::max<Index>(2, kGridPoints / count);
  const double width = law_->mean_width();
  for (Index i = 1; i < count; ++i) {
    const double from = knots_[i - 1], to = knots_[i], nudge = 1e-6 * (to - from);
    const double widths = to - from < 2 * width ? (to - from) / width : 2.0;
    const Index parts = std::max(least, static_cast<Index>(kPointsPerWidth * widths));
    add(from, law_->jumps_at(from) ? from + nudge : from);
    for (Index k = 1; k < parts; ++k) {
      const double point = from + (to - from) * k / parts;
      add(point, point);
    }
    if (law_->jumps_at(to) || i + 1 == count) add(to, to - nudge);
  }
  if (count == 1) add(knots_[0], knots_[0]);
  // A slight tilt lets a region end part-way along a level stretch, as a box kernel makes.
  bool follows_level = false;
  for (Index i = 0, size = length(heights_); i < size; ++i) {
    const bool level =
        i + 1 < size && std::abs(heights_[i + 1] - heights_[i]) < 1e-12 * heights_[i];
    if (std::exchange(follows_level, level) || level) heights_[i] *= 1 + 1e-5 * i / size;
  }
  require(all_within(heights_, 0, std::numeric_limits<double>::max()),
          "a law's density is beyond the range of doubles");
}

double Regions::mode() const {
  if (counted_) return points_[by_mass_[0].index];
  const ScalarLaw& law = *law_;
  const Index peak = std::max_element(heights_.begin(), heights_.end()) - heights_.begin();
  const auto density = [&](double y) { return law.density(wrap(y, law.axis().period)); };
  double best = points_[peak], height = density(best);
  double step = std::max(best - points_[std::max<Index>(peak - 1, 0)],
                         points_[std::min(peak + 1, length(points_) - 1)] - best);
  for (int halving = 0; halving < 30; ++halving) {
    step /= 2;
    for (const double y : {best - step, best + step}) {
      const double found = density(y);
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

std::vector<bool> Regions::heaviest(double level) const {
  std::vector<bool> chosen(by_mass_.size());
  double mass = 0;
  for (const Keyed& item : by_mass_) {
    chosen[item.index] = true;
    if ((mass -= item.key) >= level - Steps::tolerance(length(by_mass_))) break;
  }
  return chosen;
}

Vector Regions::heaviest_points(double level) const {
  const std::vector<bool> chosen = heaviest(level);
  Vector ends;
  for (Index i = 0; i < length(points_); ++i) {
    if (!chosen[i]) continue;
    if (i == 0 || !chosen[i - 1]) ends.insert(ends.end(), 2, points_[i]);
    ends.back() = points_[i];
  }
  return ends;
}

Vector Regions::with_atoms(const Vector& intervals, double level) const {
  std::vector<std::pair<double, double>> parts;
  const Axis& axis = law_->axis();
  for (Index i = 0; i < length(intervals); i += 2) {
    parts.emplace_back(intervals[i], intervals[i + 1]);
    if (!axis.whole) continue;
    parts.back() = {std::max(round_whole(intervals[i]), axis.low),
                    std::min(round_whole(intervals[i + 1]), axis.high)};
  }
  const std::vector<bool> chosen = heaviest(level);
  for (Index i = 0; i < length(chosen); ++i) {
    if (chosen[i]) parts.emplace_back(law_->atoms()[i], law_->atoms()[i]);
  }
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
    const Index atoms = length(law.atoms());
    const double wanted = level - law.atom_mass(atoms) - (atoms ? Steps::tolerance(atoms) : 0.0);
    double high = *std::max_element(heights_.begin(), heights_.end()), low = high;
    while (wanted > 0 && low > 0 && cut(low) < wanted) high = std::exchange(low, low / 8);
    for (int halving = 0; halving < 40 && low < high; ++halving) {
      const double middle = low / 2 + high / 2;
      (cut(middle) >= wanted ? low : high) = middle;
    }
    cut(wanted > 0 || atoms == 0 ? low : kInfinity);
    ends = with_atoms(ends_, level);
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
  const Vector& atoms = law_->atoms();
  if (counted_ || std::binary_search(atoms.begin(), atoms.end(), y)) {
    double mass = 0;
    for (const Keyed& item : by_mass_) {
      mass -= item.key;
      if ((counted_ ? points_ : atoms)[item.index] == y) return std::min(mass, 1.0);
    }
    return 1;
  }
  const Index next = std::lower_bound(points_.begin(), points_.end(), y) - points_.begin();
  double height = heights_[next];
  if (next + 1 < length(points_) && points_[next + 1] == y) {
    height = std::max(height, heights_[next + 1]);
  }
  if (points_[next] > y) {
    height +=
        (heights_[next - 1] - height) * ((points_[next] - y) / (points_[next] - points_[next - 1]));
  }
  return std::min(cut(height) + law_->atom_mass(length(atoms)), 1.0);
}

}  // namespace condist
