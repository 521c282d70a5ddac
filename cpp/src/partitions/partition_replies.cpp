#include "condist/partition_replies.hpp"

#include <algorithm>
#include <limits>

#include "base/steps.hpp"
#include "condist/parallel.hpp"
#include "partitions/requests.hpp"
#include "windows/density_search.hpp"
#include "windows/windows.hpp"

namespace condist::partitions {
namespace {

// A request laid out by query, with room for its reply. Sets the boxes' scales.
struct Work {
  Work(Pass pass, Span<double> request, Boxes& boxes, Index numerators = 0)
      : items(boxes.size()), starts(boxes.size(), -1) {
    Index size = 0;
    for (Index at = 1; at < request.size();) {
      const Item item = Item::read(request, at, boxes.size());
      require(starts[item.query] < 0, "malformed request");
      queries.push_back(item.query);
      items[item.query] = item;
      boxes.scale[item.query] = item.scale;
      starts[item.query] = size;
      size += item.replies(pass, numerators);
    }
    reply.sums.resize(size);
    if (pass == Pass::buckets) reply.minima.assign(size, std::numeric_limits<double>::infinity());
  }

  std::vector<Item> items;
  std::vector<Index> starts, queries;
  Reply reply;
};

bool is(Span<double> request, Pass pass) {
  return !request.empty() && request[0] == static_cast<int>(pass);
}

void sum_buckets(const double* y, const double* weight, Index size, Span<double> edges,
                 double* sums, double* minima) {
  for (Index k = 0; k + 1 < edges.size(); k += 2) {
    const Index first = first_not(y, size, [&](double v) { return v <= edges[k]; });
    const Index last = first_not(y, size, [&](double v) { return v <= edges[k + 1]; });
    if (first >= last) continue;
    double positive = 0, negative = 0;
    for (Index i = first; i < last; ++i) {
      positive += std::max(weight[i], 0.0);
      negative += std::min(weight[i], 0.0);
    }
    sums[k] = positive;
    sums[k + 1] = negative;
    minima[k] = y[first];
    minima[k + 1] = -y[last - 1];
  }
}

}  // namespace

bool needs_ranks(Span<double> request) { return is(request, Pass::buckets); }

Reply lp_reply(const Rows& part, Matrix queries, const LpOptions& options, Span<double> request) {
  Pass pass = Pass::gram;
  for (const Pass other : {Pass::noise, Pass::mean, Pass::buckets}) {
    if (is(request, other)) pass = other;
  }
  require(is(request, pass), "malformed request");
  require(part.responses() == 1, "y must have one column");
  require(part.sorted() || !needs_ranks(request), "this request needs sorted rows");
  WindowSearch search(part, queries, options, false);
  Work work(pass, request, search.boxes);
  PerWorker<WindowFit> fits(options.threads);

  const auto answer = [&](const Item& item, const Columns& candidates, WindowFit& fit) {
    const Index terms = item.coefficients.size(), start = work.starts[item.query];
    require(terms > 0 && terms <= search.basis.terms(), "malformed request");
    require(pass != Pass::mean || item.arguments.size() == 1, "malformed request");
    fit.gather(search.boxes, item.query, queries[item.query] + part.numeric(), candidates, options);
    const Index size = fit.rows.size();
    if (size == 0) return;
    double* const sums = work.reply.sums.data() + start;
    if (pass == Pass::gram) {
      *std::copy_n(fit.gram(search.basis, terms).data(), terms * terms, sums) = size;
      return;
    }
    fit.coefficients.assign(item.coefficients.begin(), item.coefficients.end());
    const double noise = fit.apply(part, search.basis);
    const double *const y = fit.rows[part.response_column()], *const weight = fit.weight();
    if (pass == Pass::noise) {
      *sums = noise;
    } else if (pass == Pass::mean) {
      double total = 0;
      for (Index i = 0; i < size; ++i) total += weight[i] * (y[i] - item.arguments[0]);
      *sums = total;
    } else {
      sum_buckets(y, weight, size, item.arguments, sums, work.reply.minima.data() + start);
    }
  };
  for_each_tile(search.boxes, work.queries, 1, options.threads,
                [&](Span<Index> tile, const Columns& candidates, int worker) {
                  for (const Index query : tile)
                    answer(work.items[query], candidates, fits[worker]);
                });
  return std::move(work.reply);
}

Reply density_reply(const Rows& part, Matrix queries, Matrix points, const DensityOptions& options,
                    Span<double> request) {
  require(is(request, Pass::kernels), "malformed request");
  DensitySearch search(part, queries, points, options);
  Work work(Pass::kernels, request, search.boxes, search.width);
  PerWorker<KernelSums> workers(options.threads);
  for_each_tile(search.boxes, work.queries, search.sharing(), options.threads,
                [&](Span<Index> tile, const Columns& candidates, int worker) {
                  KernelSums& sums = workers[worker];
                  sums.compute(search.boxes, tile, candidates, search.sorted, options);
                  for (Index t = 0; t < tile.size(); ++t) {
                    double* const out = &work.reply.sums[work.starts[tile[t]]];
                    *out = sums.denominators[t];
                    std::copy_n(&sums.numerators[t * sums.width], search.width, out + 1);
                  }
                });
  return std::move(work.reply);
}

}  // namespace condist::partitions
