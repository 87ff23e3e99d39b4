function setPart(selector, ...children) {
  document.querySelector(selector).replaceChildren(...children.flat(2).filter(Boolean));
}

function modelTable() {
  const rows = rowsOf(DATA.verdict).map((row) => {
    const model = DATA.models.find(({ label }) => label === row.model);
    return { ...row, fit: model, total: model.schemes[row.scheme].total };
  });
  const behind = (field) => (row) => number(row[field] - smallest(rows.map((other) => other[field])), 1);
  const standing = {
    best: rows.length > 1 ? "best" : "not compared",
    tied: "tied with the best",
    worse: "worse",
  };
  return table(rows, [
    ["Model", (row) => row.model],
    ["Standing", (row) => standing[row.standing]],
    [`LnP of the true residues (${rows[0].scheme})`, (row) => number(row.true_lnp, 1)],
    [
      "Difference ± se",
      (row) =>
        row.standing === "best" ? "" : `${number(row.difference, 1)} ± ${number(row.standard_error, 1)}`,
    ],
    ["Correct", (row) => percent(row.total.fraction_correct, 2)],
    ["Average probability", (row) => percent(row.total.average_probability, 2)],
    ["Log-likelihood", (row) => number(row.fit.log_likelihood, 1)],
    ["Parameters", (row) => number(row.fit.free_parameters)],
    ["ΔAIC", behind("aic")],
    ["ΔBIC", behind("bic")],
  ]);
}

function showScheme(scheme) {
  const models = DATA.models
    .map((model, index) => ({
      name: model.label,
      ...look(DATA.models.length > 3 ? index : [3, 1, 2][index]),
      results: model.schemes[scheme],
    }))
    .filter(({ results }) => results);
  setPart("#calibration .body", calibrationFigures(models));
  setPart(
    "#paper .body",
    figure4(models),
    figure5(models),
    figure6(models, scheme),
    figure7(models),
    figure8(),
  );
}

function showPage() {
  const waiting = () => html("p", {}, "The run has not got this far yet.");
  if (DATA.verdict) {
    const schemes = [...new Set(DATA.models.flatMap((model) => Object.keys(model.schemes)))];
    const ranked = DATA.verdict.scheme[0];
    setPart("#models .body", modelTable());
    setPart(
      "#calibration .controls",
      schemes.length > 1 &&
        chooser(
          "scheme",
          "Scheme for the plots below",
          schemes.map((name) => [name, name]),
          ranked,
          showScheme,
        ),
    );
    showScheme(ranked);
  } else {
    for (const section of ["models", "calibration", "paper"]) setPart(`#${section} .body`, waiting());
  }
  setPart("#tree .body", DATA.tree ? treeSection() : waiting());
  setPart("#logo .body", DATA.tree ? logoSection() : waiting());
  if (DATA.tree) showNode();
}

showPage();
