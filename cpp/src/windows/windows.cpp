#include "windows/windows.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/kernel_math.hpp"
#include "condist/parallel.hpp"

namespace condist {

using namespace simd;

void WindowFit::gather(const Boxes& boxes, Index query, const double* codes,
                       const Columns& candidates, const LpOptions& options) {
  const Rows& all = boxes.rows();
  boxes.slabs(query, slabs_);
  const Index size = selection_.mark(candidates, slabs_);
  selection_.copy_scaled(candidates, slabs_, rows);

  weight_.resize(1, size);
  double* const out = weight_[0];
  const Index d = all.numeric(), categorical = all.covariates() - d;
  const double* const given = all.weighted() ? rows[all.weight_column()] : nullptr;
  const double* const first = rows[0];
  const Index stride = rows.stride();
  const double* const mismatch = options.mismatch.data();
  with_power(options.kernel, [&](auto power) {
    for (Index i = 0; i < size; i += 2 * kWidth) {
      unroll<2>([&](auto half) {
        const Index at = i + half * kWidth;
        Pack k = given ? load(given + at) : splat(1.0);
        if constexpr (power > 0) {
          for (Index j = 0; j < d; ++j) k *= taper<power>(load(first + j * stride + at));
        }
        for (Index c = 0; c < categorical; ++c) {
          if (codes[c] < 0) continue;  // A level not seen at fit pools all levels.
          k = load(first + (d + c) * stride + at) == codes[c] ? k : k * mismatch[c];
        }
        store(out + at, k);
      });
    }
  });
  weight_.clear_padding();
}

void WindowFit::leave_out(const Rows& all, const Blocks& blocks, Index own) {
  const double* const numbers = rows[all.number_column()];
  const Index size = rows.size();
  const auto number = [&](Index i) { return static_cast<Index>(numbers[i]); };
  const auto leave = [&](Index i) {
    const double staying = 1 - blocks.leaving(number(i));
    weight_[0][i] *= staying;
    if (all.weighted()) rows[all.weight_column()][i] *= staying;
  };
  if (blocks.row_by_row()) {
    const Index i = std::lower_bound(numbers, numbers + size, static_cast<double>(own)) - numbers;
    if (i < size && number(i) == own) leave(i);
    return;
  }
  const Index block = blocks.of(own), buffer = blocks.buffer();
  for (Index i = 0; i < size; ++i) {
    if (std::abs(blocks.of(number(i)) - block) <= buffer) leave(i);
  }
}

Vector& WindowFit::gram(const Basis& basis, Index terms) {
  design_.gram(basis, terms, rows, weight_[0], gram_);
  return gram_;
}

double WindowFit::min_eigenvalue(const Basis& basis, Index terms, const Vector& gram,
                                 double total_weight, double log_volume) {
  factors_.resize(terms);
  for (Index a = 0; a < terms; ++a) factors_[a] = basis.factor(a);
  const double least = solver_.least_eigenvalue(gram.data(), factors_) / total_weight;
  return least > 0 ? least * std::exp(-log_volume) : 0.0;
}

bool WindowFit::solve(const Boxes& boxes, Index query, const Basis& basis, Index terms,
                      Vector& gram) {
  // Gaps as small as the rounding of x (0.1 + 0.2 against 0.3) are ties, not a slope to fit.
  factors_.assign(terms, 1.0);
  for (Index a = 1; a < terms; ++a) {
    const Index j = basis.column(a);
    const double reach = boxes.reach(query, j);
    const double extent = boxes.rows().high(j) - boxes.rows().low(j);
    const double magnitude = std::max(std::abs(boxes.centre(query, j)), std::min(reach, extent));
    const double rounding = 2 * std::numeric_limits<double>::epsilon() * magnitude / reach;
    const bool tied = gram[(j + 1) * terms + j + 1] <= rounding * rounding * gram[0];
    factors_[a] = tied ? 0.0 : factors_[basis.parent(a)];
    if (factors_[a] == 0) gram[a * terms + a] = 0;
  }
  coefficients.resize(terms);
  return solver_.first_inverse_column(gram.data(), terms, coefficients.data());
}

double WindowFit::apply(const Rows& all, const Basis& basis) {
  double* const w = weight_[0];
  design_.evaluate(basis, coefficients, rows, w, w);
  if (!(all.weighted() && all.counted())) return dot(w, w, rows.size());
  const double* const counts = rows[all.weight_column()];
  Pack noise{};
  for (Index i = 0; i < rows.size(); i += kWidth) {
    noise += load(w + i) * load(w + i) / max(load(counts + i), splat(1.0));
  }
  return sum(noise);
}

WindowSearch::WindowSearch(const Rows& rows, Matrix queries, const LpOptions& options,
                           bool min_eigenvalue)
    : basis(rows.numeric(), options.degree, rows.numeric()),
      boxes(rows, queries, options.bandwidth),
      widening(boxes, options.degree, options.threshold.has_value()),
      options_(options),
      min_eigenvalue_(min_eigenvalue),
      tries_(queries.rows) {
  require(length(options.mismatch) == rows.covariates() - rows.numeric(),
          "there must be one mismatch weight per categorical column");
  require(options.threads > 0, "threads must be positive");
}

bool WindowSearch::solve(Index query, Vector& gram, WindowFit& fit) {
  const bool first = widening.first_try(query), thresholded = widening.applies_threshold(query);
  const double mass = tries_[query].mass = gram[0];
  double least = 0;
  if (mass > 0 && (thresholded || (first && min_eigenvalue_))) {
    least = fit.min_eigenvalue(basis, terms(query), gram, boxes.rows().total_weight(),
                               boxes.log_volume(query));
  }
  if (first) {
    tries_[query].first_eigenvalue = least;
    tries_[query].reached = mass > 0;
  }
  return !sparse(query) && !(thresholded && least < *options_.threshold) &&
         fit.solve(boxes, query, basis, terms(query), gram);
}

std::optional<WindowSearch::Verdict> WindowSearch::decide(Index query, bool solved, double noise) {
  // A query on a row, with no more rows than terms, has a noise of exactly 1.
  constexpr double max_noise = 1 + 1e-9;
  const bool passes = solved && (widening.applies_threshold(query) || noise <= max_noise);
  if (!passes && options_.fallback == Fallback::widen) {
    const double share =
        tries_[query].mass / (sparse(query) ? options_.min_rows : 2.0 * terms(query));
    if (widening.retry(query, share)) return std::nullopt;
  }
  // Growing to min_rows is part of the estimator, so only a window that found nothing is flagged.
  const bool as_asked = options_.min_rows > 0
                            ? tries_[query].reached && terms(query) == basis.terms()
                            : widening.first_try(query);
  return Verdict{passes, passes && as_asked};
}

void for_each_window(const Rows& rows, Matrix queries, std::vector<Index> chosen,
                     const LpOptions& options, const WindowExtras& extras,
                     const WindowVisitor& visit) {
  WindowSearch search(rows, queries, options, extras.min_eigenvalue);
  const Basis& basis = search.basis;
  PerWorker<WindowFit> fits(options.threads);

  const auto try_window = [&](Index query, const Columns& candidates, int worker) {
    WindowFit& fit = fits[worker];
    fit.gather(search.boxes, query, queries[query] + rows.numeric(), candidates, options);
    if (!extras.own.empty() && extras.own[query] >= 0) {
      fit.leave_out(rows, *extras.blocks, extras.own[query]);
    }
    const bool solved = search.solve(query, fit.gram(basis, search.terms(query)), fit);
    const double noise = solved ? fit.apply(rows, basis) : 0.0;
    if (const auto verdict = search.decide(query, solved, noise)) {
      visit(query,
            {verdict->passes ? &fit.rows : nullptr, fit.weight(), 1 / noise,
             search.first_eigenvalue(query), verdict->valid},
            worker);
    }
  };
  PerWorker<Flags> answered(options.threads);
  const auto try_tile = [&](Span<Index> tile, const Columns& candidates, int worker) {
    Flags& done = answered[worker];
    done.assign(tile.size(), false);
    if (extras.shortcut && search.widening.first_try(tile[0])) {
      extras.shortcut(search.boxes, tile, candidates, worker, done);
    }
    const bool slow = candidates.size() * basis.terms() > 100000 || basis.terms() > 30;
    for (Index t = 0; t < tile.size(); ++t) {
      if (done[t]) continue;
      if (slow) checkpoint();
      try_window(tile[t], candidates, worker);
    }
  };
  search.widening.run(std::move(chosen), 1, options.threads, try_tile);
}

}  // namespace condist
