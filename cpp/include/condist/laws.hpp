// A batch of local laws, and everything that can be read from them.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "condist/mixture.hpp"

namespace condist {

using MixtureVisitor = std::function<void(Index position, const Mixture& mixture, int worker)>;

/// An estimator at a fixed set of queries.
class LawSource {
 public:
  virtual ~LawSource() = default;
  virtual Index size() const = 0;
  virtual Index responses() const = 0;
  /// Visits the mixture of each of `queries`, with its position in that list.
  virtual void build(Span<Index> queries, int threads, const MixtureVisitor& visit) const = 0;
};

/// Builds mixtures when they are first read, and keeps them while `budget` bytes last.
/// Any number of threads may read at once.
class Laws {
 public:
  Laws(std::shared_ptr<const LawSource> source, std::vector<Axis> axes, Kernel kernel,
       Index budget);
  ~Laws();

  Index size() const { return source_->size(); }
  const std::shared_ptr<const LawSource>& source() const { return source_; }
  const std::vector<Axis>& axes() const { return axes_; }
  Kernel kernel() const { return kernel_; }
  /// `nanoseconds` estimates the cost of each visit.
  void visit(Span<Index> laws, double nanoseconds, int threads, const MixtureVisitor& visit) const;

 private:
  void keep(Index law, const Mixture& mixture) const;

  std::shared_ptr<const LawSource> source_;
  std::vector<Axis> axes_;
  Kernel kernel_;
  mutable std::atomic<Index> budget_;
  mutable std::vector<std::atomic<const Mixture*>> kept_;
};

/// What to read from the law of one coordinate.
enum class Quantity {
  // At each argument.
  cdf,
  ccdf,
  logcdf,
  logccdf,
  icdf,
  iccdf,
  upper_mean,  ///< The mean of the quantiles above a level, on the line.
  last_atom,   ///< The greatest value up to the argument that may have mass, or minus infinity.
  // The same eight in the same order, with the axis read from its high end down. Arguments and
  // answers keep their sign: `reversed_cdf` is the probability of at least the argument.
  reversed_cdf,
  reversed_ccdf,
  reversed_logcdf,
  reversed_logccdf,
  reversed_icdf,
  reversed_iccdf,
  reversed_upper_mean,
  reversed_last_atom,
  // These do not depend on the direction.
  pdf,
  logpdf,
  pmf,
  log_likelihood,  ///< Of the mass where there is some, else of the density.
  draw,            ///< From a uniform number.
  crps,
  hdr_level,  ///< The mass of the smallest highest-density region that holds the argument.
  // A rule for the mean of any function. The k-th answer is for the k-th node, whatever the
  // argument. Past `node_count`, the first node repeats with no weight.
  node,
  node_weight,
  // These ignore the argument.
  node_count,
  mean,
  variance,
  mode,
  effective_size,
  supported,
};

/// Writes arguments.cols answers per law. `arguments` has one row for all laws or one for each,
/// and in the second case may be `out` itself.
void read(const Laws& laws, Span<Index> chosen, Index coordinate, Quantity quantity,
          Matrix arguments, int threads, double* out);

/// For cross-validation in one pass. Writes, per law, each coordinate's CRPS at its row of `y`.
/// Returns whether each law is supported.
std::vector<std::uint8_t> marginal_crps(const Laws& laws, Matrix y, int threads, double* out);

/// Per law, the ends of the intervals of its highest-density region, in pairs.
std::vector<Vector> highest_density_regions(const Laws& laws, Span<Index> chosen, Index coordinate,
                                            double level, int threads);

/// What to read from the law of all coordinates. The first three give one number per point.
enum class JointQuantity {
  logpdf,
  log_pmf,
  log_likelihood,
  from_uniform,  ///< The Knothe-Rosenblatt map.
  to_uniform,    ///< Its inverse.
};

/// As `read`, where each row of `points` holds consecutive points.
void read_joint(const Laws& laws, Span<Index> chosen, JointQuantity quantity, Matrix points,
                int threads, double* out);

}  // namespace condist
