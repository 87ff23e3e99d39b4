function setPart(selector, ...children) {
  document.querySelector(selector).replaceChildren(...children.flat(2).filter(Boolean));
}

// The ranked models come first. The others have only their fits, which are to all the data.
function modelTable() {
  const fitted = DATA.models.filter((model) => "aic" in model);
  const ranked = rowsOf(DATA.verdict).map((row) => {
    const fit = fitted.find(({ label }) => label === row.model);
    return { ...row, fit, total: fit.schemes[row.scheme].total };
  });
  const others = fitted.filter((fit) => !ranked.some((row) => row.fit === fit));
  const ifRanked = (text) => (row) => (row.total ? text(row) : "");
  const behind = (field) => (row) => number(row.fit[field] - smallest(fitted.map((fit) => fit[field])), 1);
  const standing = {
    best: ranked.length > 1 ? "best" : "not compared",
    tied: ranked[0].standing === "best" ? "tied with the best" : "too few columns to tell",
    worse: "worse",
  };
  return table(
    [...ranked, ...others.map((fit) => ({ model: fit.label, fit }))],
    [
      ["Model", (row) => row.model],
      ["Standing", (row) => standing[row.standing] ?? "not ranked"],
      [`LnP of the true residues (${ranked[0].scheme})`, ifRanked((row) => number(row.true_lnp, 1))],
      [
        "Difference ± se",
        ifRanked((row) =>
          row === ranked[0] ? "" : `${number(row.difference, 1)} ± ${number(row.standard_error, 1)}`,
        ),
      ],
      ["Correct", ifRanked((row) => percent(row.total.fraction_correct, 2))],
      ["Average probability", ifRanked((row) => percent(row.total.average_probability, 2))],
      ["Log-likelihood", (row) => number(row.fit.log_likelihood, 1)],
      ["Parameters", (row) => number(row.fit.free_parameters)],
      ["ΔAIC", behind("aic")],
      ["ΔBIC", behind("bic")],
    ],
  );
}

function coverageNote(models) {
  if (!DATA.partial) return null;
  const residues = number(models[0].results.total.residues);
  const names = models.map(({ name }) => name).join(", ");
  return html("p", { class: "note" }, `The plots cover only the ${residues} residues predicted by: ${names}.`);
}

function showScheme(scheme) {
  const models = DATA.models
    .map((model, index) => ({
      name: model.label,
      ...look(DATA.models.length > 3 ? index : [3, 1, 2][index]),
      results: model.schemes[scheme],
    }))
    .filter(({ results }) => results);
  setPart("#calibration .body", coverageNote(models), calibrationFigures(models));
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
  setPart("#tree .body", treeSection());
  setPart("#logo .body", logoSection());
  showNode();
}

showPage();
