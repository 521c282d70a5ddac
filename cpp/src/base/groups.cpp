#include "condist/groups.hpp"

#include <cmath>
#include <limits>

#include "base/sort.hpp"
#include "condist/parallel.hpp"

namespace condist {

Groups group_rows(Matrix rows) {
  std::vector<Index> order = all_of(rows.rows), spare;
  std::vector<char> starts(rows.rows + 1);
  starts[0] = starts[rows.rows] = true;
  Sorter sorter;
  bool tied = true;
  for (Index j = 0; j < rows.cols && tied; ++j) {
    tied = false;
    checkpoint();
    for (Index first = 0, last = 1; first < rows.rows; first = last++) {
      while (!starts[last]) ++last;
      if (last - first == 1) continue;
      if (first >> 16 != last >> 16) checkpoint();
      spare.assign(order.begin() + first, order.begin() + last);
      const auto& sorted = sorter.sort(last - first, [&](Index i) {
        const double value = rows[spare[i]][j];
        return std::isnan(value) ? std::numeric_limits<double>::lowest() : value;
      });
      for (Index i = 0; i < last - first; ++i) {
        order[first + i] = spare[sorted[i].index];
        if (i == 0) continue;
        starts[first + i] = sorted[i].key != sorted[i - 1].key;
        tied = tied || !starts[first + i];
      }
    }
  }
  Groups groups{std::vector<Index>(rows.rows), {}};
  for (Index i = 0; i < rows.rows; ++i) {
    if (starts[i]) groups.first_row.push_back(order[i]);
    groups.of_row[order[i]] = length(groups.first_row) - 1;
  }
  return groups;
}

}  // namespace condist
