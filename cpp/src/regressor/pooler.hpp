#pragma once

#include "condist/donors.hpp"
#include "condist/pooled.hpp"
#include "laws/scalar_law.hpp"

namespace condist {

/// What a query's donors say, for mixing with the pooled law.
struct LocalEvidence {
  const Mixture* mixture = nullptr;  ///< Its first `kernels` components are not atoms.
  Index kernels = 0;
  Vector mass_shares;
  double twin_share = 0;
};

/// Makes a query's pooled law, and mixes its donors in.
class Pooler {
 public:
  /// On the transformed scale.
  struct Query {
    double centre, scale, offset, extra_spread;
    Traits traits;
  };

  /// The effective size is left for the caller to set.
  Mixture& build(const Pooled& pooled, const Transform& transform, const Query& query,
                 const LocalEvidence& local);
  /// The donors' share of the last law's responses that are in no mass.
  double local_share() const { return local_share_; }

 private:
  /// Sets `values_` to the quantiles at all the scores.
  void place(const Pooled& pooled, const Transform& transform, const Query& query);
  /// Returns the share that the masses leave.
  double add_masses(const Pooled& pooled, const Traits& traits, const LocalEvidence& local);
  void add(double centre, double width, double weight);
  void add_within(const Axis& axis, double centre, double width, double weight);
  void round_to(const Vector& support);

  Vector values_, normal_, shares_;
  double far_share_ = 0, local_share_ = 0;
  Mixture mixture_;
  ScalarLaw unrounded_;
};

}  // namespace condist
