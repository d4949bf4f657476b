// Loads half a million records, and groups them. All stay live to the end.
var rows = [];
for (var i = 0; i < 500000; i++) {
  rows.push({ id: i, name: "customer-" + i, tags: [i % 7, i % 11] });
}
var groups = {};
rows.forEach(function (row) {
  var key = "region-" + (row.id % 1000);
  (groups[key] = groups[key] || []).push(row);
});
print(rows.length, Object.keys(groups).length);
