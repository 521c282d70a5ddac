// The layout of the messages between a driver and its partitions.
#pragma once

#include "condist/partition_replies.hpp"

namespace condist::partitions {

/// What is summed over each window.
enum class Pass {
  gram,     ///< Takes as many zeros as terms. Gives the Gram matrix, then the number of rows.
  noise,    ///< Gives the result of WindowFit::apply.
  mean,     ///< Takes an origin. Gives the weighted sum about it.
  buckets,  ///< Takes pairs (a, b]. For each, gives positive and negative mass, and as minima the
            ///< least y and minus the greatest.
  kernels,  ///< Gives the density's denominator, then its numerators.
};

/// One query's part of a request.
struct Item {
  Index query;
  double scale;
  Span<double> coefficients, arguments;

  /// How many sums answer it.
  Index replies(Pass pass, Index numerators) const {
    if (pass == Pass::gram) return coefficients.size() * coefficients.size() + 1;
    if (pass == Pass::buckets) return arguments.size();
    return pass == Pass::kernels ? 1 + numerators : 1;
  }

  /// A request is its pass, and then its items as written here.
  void write(Request& request) const {
    for (const Index count : {query, coefficients.size(), arguments.size()}) {
      request.push_back(static_cast<double>(count));
    }
    request.push_back(scale);
    request.insert(request.end(), coefficients.begin(), coefficients.end());
    request.insert(request.end(), arguments.begin(), arguments.end());
  }

  /// Reads the item at `at`, and moves past it.
  static Item read(Span<double> request, Index& at, Index queries) {
    const auto whole_below = [&](Index limit) {
      require(at < request.size() && request[at] >= 0 && request[at] < limit, "malformed request");
      return static_cast<Index>(request[at++]);
    };
    const Index query = whole_below(queries);
    const Index terms = whole_below(request.size()), count = whole_below(request.size());
    const double* const first = request.data + at;
    at += 1 + terms + count;
    require(at <= request.size() && *first >= 1, "malformed request");
    return {query, *first, {first + 1, terms}, {first + 1 + terms, count}};
  }
};

}  // namespace condist::partitions
