#include "laws/tail.hpp"

#include <algorithm>
#include <cmath>

namespace condist {
namespace {

// Small enough that a draw beyond an inferred limit is not seen in practice, yet not impossible.
constexpr double kLeak = 1e-7;

double t_cdf(double x) {
  if (x > 0) return 1 - t_cdf(-x);
  if (x < -1e100) return 0;
  const double root = std::sqrt(4 + x * x), s = 2 / (root * (root - x));
  return s * s * (3 - 2 * s);
}

double t_quantile(double p) {
  if (p > 0.1 && p < 0.9) {
    const double u = 2 * std::sin(std::asin(2 * p - 1) / 3);
    return 2 * u / std::sqrt(1 - u * u);
  }
  const double root = std::sqrt(std::max(4 * p * (1 - p), 0.0));
  return std::copysign(2 * std::sqrt(std::cos(std::acos(root) / 3) / root - 1), p - 0.5);
}

}  // namespace

Tail::Tail(const Axis& axis, double centre, double scale)
    : centre_(centre), scale_(scale), uniform_(axis.period > 0) {
  cuts_[1] = axis.floor();
  cuts_[2] = axis.ceiling();
  cuts_[0] = uniform_ ? cuts_[1] : axis.low - 0.5 * axis.whole;
  cuts_[3] = uniform_ ? cuts_[2] : axis.high + 0.5 * axis.whole;
  normalise();
}

void Tail::normalise() {
  if (uniform_) return;
  for (int k = 0; k < 4; ++k) below_[k] = t_cdf((cuts_[k] - centre_) / scale_);
  const double total =
      below_[2] - below_[1] + kLeak * (below_[1] - below_[0] + below_[3] - below_[2]);
  heights_[1] = 1 / total;
  heights_[0] = heights_[2] = kLeak / total;
}

Tail Tail::mirrored() const {
  Tail other = *this;
  other.centre_ = -centre_;
  for (int k = 0; k < 4; ++k) other.cuts_[k] = -cuts_[3 - k];
  other.normalise();
  return other;
}

double Tail::cdf(double y) const {
  if (uniform_) return std::clamp((y - cuts_[0]) / (cuts_[3] - cuts_[0]), 0.0, 1.0);
  const double uncut = t_cdf((y - centre_) / scale_);
  double total = 0;
  for (int k = 0; k < 3; ++k) {
    total += heights_[k] * std::max(std::min(uncut, below_[k + 1]) - below_[k], 0.0);
  }
  return total;
}

double Tail::quantile(double p) const {
  if (uniform_) return cuts_[0] + p * (cuts_[3] - cuts_[0]);
  int k = 0;
  for (; k < 2 && p > heights_[k] * (below_[k + 1] - below_[k]); ++k) {
    p -= heights_[k] * (below_[k + 1] - below_[k]);
  }
  const double y = centre_ + scale_ * t_quantile(std::min(below_[k] + p / heights_[k], 1.0));
  return std::clamp(y, cuts_[k], cuts_[k + 1]);
}

double Tail::height(double y) const {
  if (y < cuts_[0] || y > cuts_[3]) return 0;
  if (uniform_) return 1 / (cuts_[3] - cuts_[0]);
  return 0.375 / scale_ * heights_[y >= cuts_[1] && y <= cuts_[2]];
}

double Tail::pdf(double y) const {
  if (uniform_) return height(y);
  const double x = (y - centre_) / scale_, base = 1 + 0.25 * x * x;
  return height(y) / (base * base * std::sqrt(base));
}

double Tail::logpdf(double y) const {
  if (uniform_) return std::log(height(y));
  const double distance = std::hypot(scale_, 0.5 * y - 0.5 * centre_);
  return std::log(height(y)) - 5 * (std::log(distance) - std::log(scale_));
}

// The density there falls as the fifth power of the distance.
double Tail::log_far_mass(double y) const {
  return logpdf(y) + std::log(std::abs(0.25 * y - 0.25 * centre_));
}

double Tail::mean() const {
  const auto beyond = [&](double y) {
    const double x = (y - centre_) / scale_, base = 1 + 0.25 * x * x;
    return 0.5 / (base * std::sqrt(base));
  };
  double shift = 0;
  for (int k = 0; k < 3; ++k) shift += heights_[k] * (beyond(cuts_[k]) - beyond(cuts_[k + 1]));
  return centre_ + scale_ * shift;
}

}  // namespace condist
