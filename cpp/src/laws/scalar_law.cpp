#include "laws/scalar_law.hpp"

#include <algorithm>

#include "base/kernel_math.hpp"
#include "base/steps.hpp"

namespace condist {

using namespace simd;

namespace {

Index count_through(const Vector& sorted, double y) {
  return first_not(sorted.data(), length(sorted), [=](double v) { return v <= y; });
}

}  // namespace

void ScalarLaw::assign(const Mixture& mixture, Index coordinate, const Axis& axis, Kernel kernel) {
  axis_ = axis;
  kernel_ = kernel;
  components_ = mixture.size();
  pieces_.clear();
  points_.clear();
  const double* const centre = mixture.centre(coordinate);
  const double from = axis.floor(), to = axis.ceiling(), share = 1 - mixture.tail;
  const double lent = mixture.tail_at_atoms(coordinate, axis),
               atom_share = share + lent * mixture.tail;
  lent_per_weight_ = lent / atom_share;
  unlent_ = 1;
  for (Index k = 0; k < components_; ++k) {
    const Part part{centre[k], mixture.width(coordinate, k), share * mixture.weights[k], k};
    if (!axis.resolves(part.centre, part.width)) {
      points_.push_back({part.centre, 0, atom_share * mixture.weights[k], k});
      unlent_ -= lent * mixture.weights[k];
    } else if (part.centre - part.width >= from && part.centre + part.width <= to) {
      pieces_.push_back(part);
    } else {
      add_images(part);
    }
  }
  const Mixture::Spread& spread = mixture.spreads[coordinate];
  tail_share_ = spread.tail_scale > 0 ? unlent_ * mixture.tail : 0.0;
  if (tail_share_ > 0) {
    tail_ = Tail(axis, spread.tail_centre, spread.tail_scale);
    upper_tail_ = tail_.mirrored();
  } else if (mixture.tail > 0) {
    points_.push_back({spread.tail_centre, 0, mixture.tail, components_});
  }
  sort(pieces_);
  sort(points_);
  index();
}

void ScalarLaw::add_images(Part part) {
  const double from = axis_.floor(), to = axis_.ceiling(), span = to - from;
  const auto add = [&](double centre) {
    const bool reaches = centre + part.width > from && centre - part.width < to;
    if (reaches) pieces_.push_back({centre, part.width, part.weight, part.component});
    return reaches;
  };
  pieces_.push_back(part);
  for (const double side : {-1.0, 1.0}) {
    double image = part.centre, mirror = side < 0 ? from : to;
    for (int lap = 0; std::isfinite(mirror); ++lap, mirror += side * span) {
      require(lap < 4096, "a kernel is thousands of times as wide as its axis");
      image = axis_.image(image, mirror);
      if (!add(image)) break;
    }
  }
}

void ScalarLaw::sort(std::vector<Part>& parts) {
  const auto ordered = [](const Part& a, const Part& b) { return a.centre < b.centre; };
  if (std::is_sorted(parts.begin(), parts.end(), ordered)) return;
  spare_.clear();
  for (const Keyed& item : sorter_.sort(length(parts), [&](Index i) { return parts[i].centre; })) {
    spare_.push_back(parts[item.index]);
  }
  parts.swap(spare_);
}

void ScalarLaw::assign_reweighted(const ScalarLaw& marginal, const Vector& weights) {
  axis_ = marginal.axis_;
  kernel_ = marginal.kernel_;
  components_ = marginal.components_;
  tail_ = marginal.tail_;
  upper_tail_ = marginal.upper_tail_;
  tail_share_ = marginal.tail_share_ > 0 ? marginal.unlent_ * weights[components_] : 0.0;
  const auto keep = [&](const std::vector<Part>& all, std::vector<Part>& kept, double lent) {
    spare_.resize(std::max(spare_.size(), all.size()));
    Index count = 0;
    for (Part part : all) {
      part.weight = weights[part.component] + lent * part.weight;
      spare_[count] = part;
      count += part.weight > 0;
    }
    kept.assign(spare_.begin(), spare_.begin() + count);
  };
  keep(marginal.pieces_, pieces_, 0.0);
  keep(marginal.points_, points_, marginal.lent_per_weight_ * weights[components_]);
  index();
}

void ScalarLaw::negate() {
  const Axis old = axis_;
  axis_ = old.period > 0 ? Axis{0, -old.period, 0, -old.period, 0, false}
                         : Axis{0, -old.high, -old.low, -old.inner_high, -old.inner_low, old.whole};
  for (std::vector<Part>* parts : {&pieces_, &points_}) {
    std::reverse(parts->begin(), parts->end());
    for (Part& part : *parts) part.centre = -part.centre;
  }
  std::swap(tail_, upper_tail_);
  index();
}

void ScalarLaw::index() {
  atom_values_.resize(points_.size());
  atom_sums_.resize(points_.size() + 1);
  Index atoms = 0;
  double total = atom_sums_[0] = 0;
  for (Index i = 0; i < length(points_); ++i) {
    atoms += i == 0 || points_[i].centre != points_[i - 1].centre;
    atom_values_[atoms - 1] = points_[i].centre;
    atom_sums_[atoms] = std::min(total += points_[i].weight, 1.0);
  }
  atom_values_.resize(atoms);
  atom_sums_.resize(atoms + 1);
  if (discrete()) atom_sums_[atoms] = 1;

  const Index count = length(pieces_);
  table_.resize(kColumns, count);
  double before = 0, from = 0, rightmost = -kInfinity, leftmost = kInfinity;
  for (Index i = 0, back = count - 1; i < count; ++i, --back) {
    const Part& piece = pieces_[i];
    table_[kCentre][i] = piece.centre;
    table_[kInverseWidth][i] = 1 / piece.width;
    table_[kWeight][i] = piece.weight;
    table_[kBefore][i] = before;
    before += piece.weight;
    table_[kFrom][back] = from += pieces_[back].weight;
    table_[kRightmost][i] = rightmost = std::max(rightmost, piece.centre + piece.width);
    table_[kLeftmost][back] = leftmost =
        std::min(leftmost, pieces_[back].centre - pieces_[back].width);
  }
  table_[kBefore][count] = before;
  cut_below_ = leftmost < axis_.floor() ? pieces_at(axis_.floor(), 1).mass : 0.0;
  cut_above_ = rightmost > axis_.ceiling() ? pieces_at(axis_.ceiling(), -1).mass : 0.0;
}

std::pair<Index, Index> ScalarLaw::active(double y) const {
  const Index count = table_.size();
  return {first_not(table_[kRightmost], count, [=](double edge) { return edge < y; }),
          first_not(table_[kLeftmost], count, [=](double edge) { return edge <= y; })};
}

ScalarLaw::Sums ScalarLaw::pieces_at(double y, double side) const {
  const auto [first, end] = active(y);
  Pack mass{}, height{};
  Index i = first;
  const Index last = end;
  with_power(kernel_, [&](auto power) {
    for (; i < last; i += kWidth) {
      const Pack inverse = load(table_[kInverseWidth] + i), weight = load(table_[kWeight] + i);
      const Pack u = (y - load(table_[kCentre] + i)) * inverse * side, one = splat(1.0);
      mass += weight * kernel_cdf<power>(min(max(u, -one), one));
      height += weight * inverse * kernel_at<power>(u, one, one);
    }
  });
  const double passed =
      side > 0 ? table_[kBefore][first] : table_[kFrom][std::min(i, table_.size())];
  return {passed + sum(mass), kernel_height(kernel_) * sum(height)};
}

ScalarLaw::Sums ScalarLaw::smooth_beyond(double y, double side) const {
  const double inside = std::clamp(y, axis_.floor(), axis_.ceiling());
  Sums sums = pieces_at(inside, side);
  sums.mass = std::max(sums.mass - (side > 0 ? cut_below_ : cut_above_), 0.0);
  if (inside != y) sums.density = 0;
  if (tail_share_ > 0) {
    sums.mass += tail_share_ * (side > 0 ? tail_.cdf(y) : upper_tail_.cdf(-y));
    sums.density += tail_share_ * tail_.pdf(y);
  }
  return sums;
}

double ScalarLaw::below(double y) const {
  const double atoms = atom_sums_[count_through(atom_values_, y)];
  if (discrete() || y == -kInfinity) return std::min(atoms, 1.0);
  if (y >= (axis_.period > 0 ? axis_.period : axis_.high + 0.5 * axis_.whole)) return 1;
  return std::min(atoms + smooth_beyond(y, 1).mass, 1.0);
}

double ScalarLaw::above(double y) const {
  const double mass = std::max(atom_sums_.back() - atom_sums_[count_through(atom_values_, y)], 0.0);
  if (discrete()) return mass;
  if (y < (axis_.period > 0 ? 0.0 : axis_.low - 0.5 * axis_.whole) || y == -kInfinity) return 1;
  return std::min(mass + smooth_beyond(y, -1).mass, 1.0);
}

double ScalarLaw::density(double y) const { return discrete() ? 0.0 : smooth_beyond(y, 1).density; }

double ScalarLaw::wrapped_for_cdf(double y) const {
  if (axis_.whole) return std::floor(y) + 0.5;
  return y == axis_.period || std::isinf(y) ? y : wrap(y, axis_.period);
}

double ScalarLaw::cdf(double y) const { return below(wrapped_for_cdf(y)); }

double ScalarLaw::ccdf(double y) const { return above(wrapped_for_cdf(y)); }

double ScalarLaw::logcdf(double y) const { return log_beyond(wrapped_for_cdf(y), 1); }

double ScalarLaw::logccdf(double y) const { return log_beyond(wrapped_for_cdf(y), -1); }

double ScalarLaw::log_beyond(double y, double side) const {
  const double mass = side > 0 ? below(y) : above(y);
  if (mass > 0.5) return std::log1p(-(side > 0 ? above(y) : below(y)));
  const bool endless = axis_.period == 0 && std::isinf(side > 0 ? axis_.low : axis_.high);
  if (mass > kLeastDensity || tail_share_ == 0 || !endless || std::isinf(y)) return std::log(mass);
  return std::log(tail_share_) + tail_.log_far_mass(y);
}

double ScalarLaw::last_atom(double y) const {
  if (axis_.whole && !discrete()) {
    const double whole = std::floor(std::min(y, axis_.high));
    return whole >= axis_.low ? whole : -kInfinity;
  }
  const Index count = count_through(atom_values_, y);
  return count > 0 ? atom_values_[count - 1] : -kInfinity;
}

double ScalarLaw::pmf(double y) const {
  if (std::isinf(y)) return 0;
  if (axis_.whole) {
    if (y != std::floor(y)) return 0;
    const double through = below(y + 0.5);
    return std::max(through < 0.5 ? through - below(y - 0.5) : above(y - 0.5) - above(y + 0.5),
                    0.0);
  }
  y = wrap(y, axis_.period);
  const Index count = count_through(atom_values_, y);
  return count > 0 && atom_values_[count - 1] == y ? atom_sums_[count] - atom_sums_[count - 1] : 0;
}

double ScalarLaw::pdf(double y) const {
  if (std::isinf(y)) return 0;
  if (!axis_.whole) return density(wrap(y, axis_.period));
  // A difference of two CDFs this small would be mostly rounding.
  const double whole = round_whole(y), mass = pmf(whole);
  return mass > 1e-11 ? mass : density(whole);
}

double ScalarLaw::logpdf(double y) const {
  const double value = pdf(y);
  if (value > kLeastDensity || tail_share_ == 0 || std::isinf(y)) return std::log(value);
  const double at = axis_.whole ? round_whole(y) : wrap(y, axis_.period);
  return std::max(std::log(value), std::log(tail_share_) + tail_.logpdf(at));
}

double ScalarLaw::quantile(double p, double q, double side) const {
  const Index atoms = length(atom_values_);
  if (discrete()) {
    const double target = std::max(p - Steps::tolerance(atoms), Steps::tolerance(atoms));
    return atom_values_[first_not(&atom_sums_[1], atoms - 1, [=](double s) { return s < target; })];
  }
  if (tail_share_ > 0 && (p <= 0 || q <= 0)) {
    if (axis_.period > 0) return p * axis_.period;
    return p <= 0 ? axis_.low : axis_.high;
  }
  const auto reached = [&](double y) { return side > 0 ? below(y) >= p : above(y) <= q; };
  // The first atom at which the CDF reaches p either is the answer or bounds it.
  Index first = 0;
  for (Index last = atoms; first < last;) {
    const Index middle = (first + last) / 2;
    if (!reached(atom_values_[middle])) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  const double smooth = p - atom_sums_[first];
  const double rest = q - (atom_sums_[atoms] - atom_sums_[first]);
  const double low = first > 0 ? atom_values_[first - 1] : -kInfinity;
  const double high = first < atoms ? atom_values_[first] : kInfinity;
  if (first < atoms) {
    const double mass = smooth_beyond(high, side).mass;
    if (side > 0 ? mass <= smooth : mass >= rest) return high;
  }

  double y;
  const Index count = table_.size();
  const double left = count ? std::max(table_[kLeftmost][0], axis_.floor()) : kInfinity;
  const double right =
      count ? std::min(table_[kRightmost][count - 1], axis_.ceiling()) : -kInfinity;
  if (tail_share_ == 0 && (smooth <= 0 || rest <= 0)) {
    y = smooth <= 0 ? left : right;
  } else if (smooth < tail_share_ && smooth <= tail_share_ * tail_.cdf(left) &&
             (count || smooth < rest)) {
    y = tail_.quantile(smooth / tail_share_);
  } else if (!count || (rest < tail_share_ && rest <= tail_share_ * upper_tail_.cdf(-right))) {
    y = -upper_tail_.quantile(std::max(rest, 0.0) / tail_share_);
  } else {
    const bool from_above = side < 0 && rest < smooth;
    y = solve(from_above ? rest : smooth, from_above ? -1 : 1, std::max(left, low),
              std::min(right, high));
  }
  y = std::clamp(y, low, high);
  if (!axis_.whole) return y;
  // At a step of the CDF, the solver's last digits must not decide the side.
  const double step = std::floor(y) + 0.5;
  return std::clamp(round_whole(reached(step) ? step : step + 0.5), axis_.low, axis_.high);
}

// Newton's method within a bracket, from the piece that holds the wanted share of the weight.
double ScalarLaw::solve(double mass, double side, double low, double high) const {
  const double passed = mass + (side > 0 ? cut_below_ : cut_above_) - 0.5 * tail_share_;
  const double wanted = side > 0 ? passed : table_[kBefore][table_.size()] - passed;
  const Index start =
      first_not(table_[kBefore] + 1, table_.size() - 1, [=](double s) { return s < wanted; });
  const double width = pieces_[start].width;
  double y = std::max(low, std::min(pieces_[start].centre, high)), last_step = kInfinity;
  for (int iteration = 0; iteration < 2200; ++iteration) {
    const Sums at = smooth_beyond(y, side);
    const double miss = side * (at.mass - mass);
    if (std::abs(miss) <= 2e-16 * mass) break;
    (miss < 0 ? low : high) = y;
    double next = y - miss / at.density;
    const bool newton = next >= low && next <= high && std::abs(next - y) < 0.7 * last_step;
    if (!newton) next = low / 2 + high / 2;
    last_step = std::abs(next - y);
    y = next;
    if (last_step == 0 || (newton && last_step < 1e-7 * width && std::abs(miss) < 1e-7)) break;
    if (!newton) last_step *= 2;
  }
  return y;
}

double ScalarLaw::unrounded_mean() const {
  const double origin =
      pieces_.empty() ? points_[points_.size() / 2].centre : pieces_[pieces_.size() / 2].centre;
  double shift = tail_share_ > 0 ? tail_share_ * (tail_.mean() - origin) : 0.0;
  for (const Part& point : points_) shift += point.weight * (point.centre - origin);
  const double from = axis_.floor(), to = axis_.ceiling();
  with_power(kernel_, [&](auto power) {
    for (const Part& piece : pieces_) {
      if (piece.centre - piece.width >= from && piece.centre + piece.width <= to) {
        shift += piece.weight * (piece.centre - origin);
        continue;
      }
      const double a = std::clamp((from - piece.centre) / piece.width, -1.0, 1.0);
      const double b = std::clamp((to - piece.centre) / piece.width, -1.0, 1.0);
      const double moment = (std::pow(1 - a * a, power + 1) - std::pow(1 - b * b, power + 1)) *
                            kernel_height(kernel_) / (2 * power + 2);
      const double mass = kernel_cdf<power>(b) - kernel_cdf<power>(a);
      shift += piece.weight * (mass * (piece.centre - origin) + moment * piece.width);
    }
  });
  return origin + shift;
}

void ScalarLaw::likelihoods(double y, bool mass, Vector& out) const {
  out.assign(components_ + 1, 0.0);
  if (std::isinf(y) || (mass && axis_.whole && y != std::floor(y))) return;
  y = axis_.whole ? round_whole(y) : wrap(y, axis_.period);
  if (mass || axis_.whole) {
    auto point = std::partition_point(points_.begin(), points_.end(),
                                      [=](const Part& part) { return part.centre < y; });
    for (; point != points_.end() && point->centre == y; ++point) {
      out[components_] += lent_per_weight_ * point->weight;
      out[point->component] = 1;
    }
    if (!axis_.whole) return;
  }
  const double half = 0.5 * axis_.whole;
  if (tail_share_ > 0) {
    const Tail& nearer = y > tail_.centre() ? upper_tail_ : tail_;
    const double at = y > tail_.centre() ? -y : y;
    const double cell = axis_.whole ? nearer.cdf(at + half) - nearer.cdf(at - half) : 0.0;
    out[components_] = cell > 1e-11 ? cell : unlent_ * tail_.pdf(y);
  }
  if (y < axis_.floor() || y > axis_.ceiling()) return;
  with_power(kernel_, [&](auto power) {
    for (Index i = active(y - half).first, end = active(y + half).second; i < end; ++i) {
      const double inverse = table_[kInverseWidth][i], u = (y - table_[kCentre][i]) * inverse;
      double value;
      if (axis_.whole) {
        value = kernel_cdf<power>(std::clamp(u + half * inverse, -1.0, 1.0)) -
                kernel_cdf<power>(std::clamp(u - half * inverse, -1.0, 1.0));
      } else {
        value = kernel_height(kernel_) * inverse * (power ? taper<power>(u) : std::abs(u) <= 1);
      }
      out[pieces_[i].component] += value;
    }
  });
}

double ScalarLaw::tail_log_likelihood(double y) const {
  if (tail_share_ == 0 || std::isinf(y)) return -kInfinity;
  return std::log(unlent_) + tail_.logpdf(axis_.whole ? round_whole(y) : wrap(y, axis_.period));
}

void ScalarLaw::knots(Vector& out) const {
  out = atom_values_;
  const double from = axis_.floor(), to = axis_.ceiling();
  // Among many pieces no single edge matters much, so edges that nearly coincide are skipped.
  const double spacing = length(pieces_) > 200 ? 1.0 / 16 : 0.0;
  for (const double side : {-1.0, 0.0, 1.0}) {
    if (side == 0 && kernel_ <= Kernel::epanechnikov) continue;
    double last = -kInfinity;
    for (Index i = 0; i < length(pieces_); ++i) {
      const Part& piece = pieces_[i];
      const double edge = std::clamp(piece.centre + side * piece.width, from, to);
      const bool ends_run =
          i + 1 == length(pieces_) || pieces_[i + 1].centre - piece.centre > spacing * piece.width;
      if (ends_run || std::abs(edge - last) > spacing * piece.width) out.push_back(last = edge);
    }
  }
  if (axis_.period > 0) {
    out.insert(out.end(), {from, to});
  } else if (tail_share_ > 0) {
    const double low = axis_.low - 0.5 * axis_.whole, high = axis_.high + 0.5 * axis_.whole;
    // Beyond 1e5 scales lies less than 1e-9 of the tail's variance.
    for (double reach = 0.5; reach < 2e5; reach *= reach < 16 ? 2 : 3) {
      for (const double side : {-reach, reach}) {
        out.push_back(std::clamp(tail_.centre() + side * tail_.scale(), low, high));
      }
    }
    const double lowest = out[out.size() - 2], highest = out.back();
    for (const double limit : {from, to}) {
      if (limit > lowest && limit < highest) out.push_back(limit);
    }
  }
  if (axis_.whole) {
    for (Index i = 0, count = length(out); i < count; ++i) {
      out.push_back(std::ceil(out[i]));
      out[i] = std::floor(out[i]);
    }
  }
  const auto& sorted = sorter_.sort(length(out), [&](Index i) { return out[i]; });
  for (Index i = 0; i < length(out); ++i) out[i] = sorted[i].key;
  out.erase(std::unique(out.begin(), out.end()), out.end());
}

double ScalarLaw::least_width() const {
  double least = tail_share_ > 0 ? tail_.scale() : kInfinity;
  for (const Part& piece : pieces_) least = std::min(least, piece.width);
  return least;
}

double ScalarLaw::mean_width() const {
  double total = 0;
  for (const Part& piece : pieces_) total += piece.weight * piece.width;
  return pieces_.empty() ? 0.0 : total / table_[kBefore][table_.size()];
}

}  // namespace condist
