// A window's step function, known only by the mass in ranges of y, which are split until no range
// can hide a first crossing or a running maximum.
#pragma once

#include "base/steps.hpp"

namespace condist {

struct Bucket {
  double lowest, highest;     ///< Its least and greatest y, so that ties end as one value.
  double positive, negative;  ///< The sums of its weights of each sign.
};

class Buckets {
 public:
  /// Stands for a window of `rows` rows, which sets the tolerance of its sums.
  explicit Buckets(Index rows) : rows_(rows) {}

  /// Adds a bucket that overlaps no other.
  void add(const Bucket& bucket) { buckets_.push_back(bucket); }

  /// These write the answers as far as they are known, and remove and return the buckets whose
  /// insides could change them. No bucket may straddle one of the `points`.
  std::vector<Bucket> cdf(Span<double> points, bool monotone, double* out);
  std::vector<Bucket> quantiles(Span<double> levels, double* out);

 private:
  /// The steps with each bucket's mass at its greatest y, kept in `buffer`.
  Steps steps(Columns& buffer, bool monotone);
  /// Removes the buckets of several values for which matters(position, most that F can be inside).
  template <class Matters>
  std::vector<Bucket> take(Matters matters);

  std::vector<Bucket> buckets_;
  Index rows_;
};

/// Appends pairs (a, b] that tile the bucket and part its ends. Slices hold equal ranges, or with
/// `by_bits` equally many doubles, which bounds the number of splits however y is spread.
void add_slices(const Bucket& bucket, Index slices, bool by_bits, Vector& edges);

}  // namespace condist
