# Textbook exercises. Each answer was worked out by a language model, from the textbooks' algebra, before it was run.
# `given` is the config's own truth. In `truth`, null means that the term must have none.
# `names` must be in the reason of the first biased term.

hedonic_elasticities:
  why: Logs of a product; the intercept is log 150.
  n: 88
  variables:
    sqrft: lognormal(7.5, 0.3)
    lotsize: lognormal(9, 0.5)
    colonial: bernoulli(0.6)
    price: 150*sqrft^0.7*lotsize^0.17*1.05^colonial*lognormal(0, 0.18)
  model: log(price) ~ log(sqrft) + log(lotsize) + colonial
  truth: {Intercept: 5.010635294, log(sqrft): 0.7, log(lotsize): 0.17, colonial: 0.048790164}
  verdict: {Intercept: blue, log(sqrft): blue, log(lotsize): blue, colonial: blue}

birthweight_pounds_and_packs:
  why: Dividing y by 16 divides everything by 16; packs multiply the slope by 20, so -0.48*20/16.
  n: 200
  variables:
    cigs: poisson(4)
    faminc: lognormal(3.2, 0.5)
    bwght: 116 - 0.48*cigs + 0.096*faminc + normal(0, 20)
    pounds: bwght/16
    packs: cigs/20
  model: pounds ~ packs + faminc
  truth: {Intercept: 7.25, packs: -0.6, faminc: 0.006}
  verdict: {Intercept: blue, packs: blue, faminc: blue}

returns_to_scale_test:
  why: In intensive form, log labour carries 0.3 + 0.6 - 1.
  n: 100
  variables:
    labour: lognormal(4, 0.8)
    capital: labour^0.5*lognormal(3, 0.6)
    output: 2*capital^0.3*labour^0.6*exp(normal(0, 0.2))
  model: log(output/labour) ~ log(capital/labour) + log(labour)
  truth: {Intercept: 0.693147181, log(capital/labour): 0.3, log(labour): -0.1}
  verdict: {log(capital/labour): blue, log(labour): blue}

junior_college_contrast:
  why: With total college in the model, jc carries 0.067 - 0.077.
  n: 200
  variables:
    jc: choice([0, 1, 2], p=[0.6, 0.2, 0.2])
    univ: binomial(4, 0.45)
    totcoll: jc + univ
    lwage: 1.47 + 0.067*jc + 0.077*univ + normal(0, 0.43)
  model: lwage ~ jc + totcoll
  truth: {Intercept: 1.47, jc: -0.01, totcoll: 0.077}
  verdict: {jc: blue, totcoll: blue}

male_for_female:
  why: female = 1 - male, so the intercept is 7.1 - 2.5 and male has +2.5.
  n: 150
  variables:
    female: bernoulli(0.48)
    male: 1 - female
    tenure: gamma(3)
    wage: 7.1 - 2.5*female + 0.15*tenure + normal(0, 3)
  model: wage ~ male + tenure
  truth: {Intercept: 4.6, male: 2.5, tenure: 0.15}
  verdict: {Intercept: blue, male: blue, tenure: blue}

savings_divided_by_root_income:
  why: Dividing through by sqrt(inc) keeps the coefficients and equalises the variances.
  n: 100
  variables:
    inc: uniform(10, 100)
    sav: -1 + 0.15*inc + sqrt(inc)*normal(0, 0.7)
  model: I(sav/sqrt(inc)) ~ 0 + I(1/sqrt(inc)) + sqrt(inc)
  truth: {I(1/sqrt(inc)): -1, sqrt(inc): 0.15}
  verdict: {I(1/sqrt(inc)): blue, sqrt(inc): blue}

mortgage_probit_one_dummy:
  why: Saturated, so the coefficients are Phi(-1) and Phi(-0.5) - Phi(-1).
  n: 300
  variables:
    selfemp: bernoulli(0.3)
    risk: -1 + 0.5*selfemp + normal()
    deny: risk > 0
  model: deny ~ selfemp
  truth: {Intercept: 0.158655254, selfemp: 0.149882285}
  verdict: {Intercept: blue, selfemp: blue}

age_profile_centred:
  why: At 40 the level is 5 + 48 - 19.2 and the slope is 1.2 - 0.96.
  n: 150
  variables:
    age: uniform(20, 64)
    age40: age - 40
    earnings: 5 + 1.2*age - 0.012*age^2 + normal(0, 5)
  model: earnings ~ age40 + I(age40^2)
  truth: {Intercept: 33.8, age40: 0.24, I(age40^2): -0.012}
  verdict: {Intercept: blue, age40: blue, I(age40^2): blue}

two_slope_spline:
  why: Slopes 0.8 below the knot and 0.5 above it; the hinge has -0.3.
  n: 150
  variables:
    income: uniform(10, 90)
    spending: where(income < 50, 4 + 0.8*income, 44 + 0.5*(income - 50)) + normal(0, 3)
    above: max(income - 50, 0)
  model: spending ~ income + above
  truth: {Intercept: 4, income: 0.8, above: -0.3}
  verdict: {income: blue, above: blue}

chow_women_only:
  why: Among women the intercept is 0.4 - 0.23 and the return is 0.082 - 0.006.
  n: 240
  variables:
    female: bernoulli(0.5)
    educ: round(normal(13, 2.5))
    lwage: 0.4 - 0.23*female + 0.082*educ - 0.006*female*educ + normal(0, 0.4)
  model: lwage ~ educ
  keep: female == 1
  truth: {Intercept: 0.17, educ: 0.076}
  verdict: {Intercept: blue, educ: blue}

income_truncated_sample:
  why: Sampling only low earners flattens the slope.
  n: 300
  variables:
    educ: normal(12, 2.5)
    earnings: 2 + 2.5*educ + normal(0, 8)
  model: earnings ~ educ
  keep: earnings < 35
  truth: {educ: 2.5}
  verdict: {educ: biased}
  names: [earnings]

average_cost_curve:
  why: Total cost is 500 + 12 q + q e; per unit it is 12 + 500/q + e.
  n: 80
  variables:
    quantity: uniform(20, 200)
    cost: 500 + 12*quantity + quantity*normal(0, 1.5)
    unitcost: cost/quantity
  model: unitcost ~ I(1/quantity)
  truth: {Intercept: 12, I(1/quantity): 500}
  verdict: {Intercept: blue, I(1/quantity): blue}

revenue_elasticity:
  why: Revenue is price times quantity, so its elasticity is 1 - 1.4; the intercept is log 800.
  n: 100
  variables:
    price: uniform(2, 9)
    quantity: 800/price^1.4*lognormal(0, 0.25)
    revenue: price*quantity
  model: log(revenue) ~ log(price)
  truth: {Intercept: 6.684611728, log(price): -0.4}
  verdict: {Intercept: blue, log(price): blue}

budget_shares_other_base:
  why: The shares sum to 1; dropping housing gives intercept 10 + 2, food 6 - 2 and other 0 - 2.
  n: 120
  variables:
    food: uniform(0.1, 0.4)
    housing: uniform(0.2, 0.5)
    other: 1 - food - housing
    inflation: 10 + 6*food + 2*housing + normal(0, 0.5)
  model: inflation ~ food + other
  truth: {Intercept: 12, food: 4, other: -2}
  verdict: {Intercept: blue, food: blue, other: blue}

fixed_design_omitted_english:
  why: With both regressors fixed, the bias is -0.65 times a slope near 2.
  n: 120
  variables:
    stratio: fixed(normal(20, 2))
    english: fixed(2*stratio - 20 + normal(0, 5))
    testscr: 686 - 1.1*stratio - 0.65*english + normal(0, 14)
  model: testscr ~ stratio
  given: {stratio: -1.1}
  truth: {stratio: -1.1}
  verdict: {stratio: biased}
  names: [english]

crime_two_period_difference:
  why: One difference a city removes its effect and leaves iid errors; the period dummy becomes the intercept.
  n: 92
  variables:
    city: groups(46)
    d87: position(city) == 2
    a: normal(0, 20, per=city)
    unem: 8 + 0.05*a + normal(0, 2)
    crime: 90 + 15*d87 + 2.2*unem + a + normal(0, 10)
  model: diff(crime, within=city) ~ diff(unem, within=city)
  truth: {Intercept: 15, "diff(unem, within=city)": 2.2}
  verdict: {Intercept: blue, "diff(unem, within=city)": blue}

differences_of_random_walks:
  why: Random-walk errors difference to white noise.
  n: 180
  variables:
    worker: groups(30)
    a: normal(per=worker)
    lhours: 7.5 + 0.1*a + normal(0, 0.2)
    permanent: cumsum(normal(0, 0.1), within=worker)
    learn: 2 + 0.9*lhours + 0.4*a + permanent
    dearn: learn - lag(learn, within=worker)
    dhours: lhours - lag(lhours, within=worker)
  model: dearn ~ dhours
  truth: {Intercept: 0, dhours: 0.9}
  verdict: {dhours: blue}

quasi_demeaning:
  why: With T = 3 and equal variances theta is 0.5; the errors become spherical and the intercept halves.
  n: 150
  variables:
    farm: groups(50)
    fert: normal(10, 2)
    crop: 4 + 0.7*fert + normal(per=farm) + normal()
    crop_q: crop - 0.5*mean(crop, per=farm)
    fert_q: fert - 0.5*mean(fert, per=farm)
  model: crop_q ~ fert_q
  truth: {Intercept: 2, fert_q: 0.7}
  verdict: {Intercept: blue, fert_q: blue}

between_estimator:
  why: One mean for each equal-sized firm has iid errors.
  n: 200
  variables:
    firm: groups(40)
    rd: normal(5, 1, per=firm) + normal()
    profit: 3 + 1.2*rd + normal(per=firm) + normal(0, 2)
    profit_bar: mean(profit, per=firm)
    rd_bar: mean(rd, per=firm)
  model: profit_bar ~ rd_bar
  keep: position(firm) == 1
  truth: {Intercept: 3, rd_bar: 1.2}
  verdict: {Intercept: blue, rd_bar: blue}

between_confounded:
  why: Averaging keeps the management effect, which also drives labour.
  n: 200
  variables:
    farm: groups(50)
    management: normal(per=farm)
    labour: 3 + 0.6*management + normal(0, 0.5)
    output: 1 + 0.6*labour + 0.5*management + normal(0, 0.3)
    output_bar: mean(output, per=farm)
    labour_bar: mean(labour, per=farm)
  model: output_bar ~ labour_bar
  keep: position(farm) == 1
  truth: {labour_bar: 0.6}
  verdict: {labour_bar: biased}
  names: [management]

contextual_effect_hybrid:
  why: The within slope is 2 and the between slope is 2 + 3; balanced, so OLS is GLS.
  n: 200
  variables:
    school: groups(20)
    ses: normal(0, 0.5, per=school) + normal()
    school_ses: mean(ses, per=school)
    own: ses - school_ses
    maths: 12 + 2*ses + 3*school_ses + normal(0, 1.5, per=school) + normal(0, 6)
  model: maths ~ own + school_ses
  truth: {Intercept: 12, own: 2, school_ses: 5}
  verdict: {own: blue, school_ses: blue}

differenced_dynamic_panel:
  why: The lagged difference shares a shock with the differenced error.
  n: 240
  variables:
    firm: groups(40)
    sales: 0.5*lag(sales, within=firm) + normal(per=firm) + normal()
    growth: diff(sales, within=firm)
    growth_lag: lag(growth, within=firm)
  model: growth ~ growth_lag
  keep: position(firm) >= 3
  truth: {growth_lag: 0.5}
  verdict: {growth_lag: biased}

staggered_constant_effect:
  why: With one common effect, two-way effects are right under staggered adoption.
  n: 192
  variables:
    county: groups(24)
    year: position(county)
    adopt: choice([3, 5, 7, 99], per=county)
    policy: year >= adopt
    y0: 10 + normal(0, 2, per=county) + 0.2*year + normal()
    y1: y0 - 1.5
    mortality: where(policy, y1, y0)
  model: mortality ~ policy | county + year
  truth: {policy: -1.5}
  verdict: {policy: blue}

event_study_dummies:
  why: The effect is 0.5 for each year of exposure, and 0 before.
  n: 150
  variables:
    unit: groups(30)
    year: position(unit)
    treated: unit <= 15
    lead2: treated*(year == 1)
    event0: treated*(year == 3)
    event1: treated*(year == 4)
    event2: treated*(year == 5)
    sales: 20 + 0.5*treated*max(year - 2, 0) + normal(per=unit) + normal(per=year) + normal()
  model: sales ~ lead2 + event0 + event1 + event2 | unit + year
  truth: {lead2: 0, event0: 0.5, event1: 1, event2: 1.5}
  verdict: {lead2: blue, event0: blue, event2: blue}

firm_means_unequal_sizes:
  why: Firm averages have error variance 1/size.
  n: 150
  variables:
    firm: groups(sizes=[2, 3, 5, 5, 10, 10, 15, 20, 30, 50])
    earns: normal(40, 8, per=firm) + normal(0, 5)
    contrib: 0.5 + 0.06*earns + normal()
    avg_contrib: mean(contrib, per=firm)
    avg_earns: mean(earns, per=firm)
  model: avg_contrib ~ avg_earns
  keep: position(firm) == 1
  truth: {Intercept: 0.5, avg_earns: 0.06}
  verdict: {avg_earns: inefficient}
  broken: [homoscedasticity]

police_feedback:
  why: Police respond to last year's crime shock, so strict exogeneity fails in a short panel.
  n: 200
  variables:
    city: groups(50)
    shock: normal()
    police: 5 + 0.8*lag(shock, within=city, start=0) + normal()
    crime: 20 - 0.5*police + normal(0, 2, per=city) + shock
  model: crime ~ police | city
  truth: {police: -0.5}
  verdict: {police: biased}
  names: [shock]

nominal_wages_year_effects:
  why: Year effects absorb the deflator, so the nominal wage has the real wage's slope.
  n: 200
  variables:
    year: groups(5)
    cpi: 100*1.04^year
    educ: normal(13, 2)
    real_wage: exp(1 + 0.08*educ + normal(0, 0.4))
    nominal: real_wage*cpi/100
  model: log(nominal) ~ educ | year
  truth: {educ: 0.08}
  verdict: {educ: blue}

cigarette_long_difference:
  why: One four-year difference for each state; the trend gives -0.02*4 and the errors are iid.
  n: 240
  variables:
    state: groups(48)
    year: position(state)
    taste: normal(0, 0.3, per=state)
    price: exp(4.5 - 0.2*taste + 0.03*year + normal(0, 0.1))
    packs: exp(9 + taste - 0.02*year + normal(0, 0.05))*price^(-0.9)
    dlq: log(packs/lag(packs, 4, within=state))
    dlp: log(price/lag(price, 4, within=state))
  model: dlq ~ dlp
  truth: {Intercept: -0.08, dlp: -0.9}
  verdict: {Intercept: blue, dlp: blue}

cochrane_orcutt_known_rho:
  why: Quasi-differencing whitens the errors; the intercept is 6*(1 - 0.6).
  n: 80
  variables:
    unem: 5.5 + arma(ar=0.7)
    u: arma(ar=0.6)
    inflation: 6 - 0.5*unem + u
  model: I(inflation - 0.6*lag(inflation)) ~ I(unem - 0.6*lag(unem))
  truth: {Intercept: 2.4, I(unem - 0.6*lag(unem)): -0.5}
  verdict: {Intercept: blue, I(unem - 0.6*lag(unem)): blue}

cochrane_orcutt_wrong_rho:
  why: The wrong rho keeps the slope, gives the intercept 10*0.7, and leaves correlation.
  n: 80
  variables:
    price: 4 + arma(ar=0.5)
    imports: 10 - 1.2*price + arma(ar=0.85)
    imports_q: imports - 0.3*lag(imports)
    price_q: price - 0.3*lag(price)
  model: imports_q ~ price_q
  truth: {Intercept: 7, price_q: -1.2}
  verdict: {price_q: inefficient}
  broken: [no_correlation]

orange_juice_cumulative:
  why: Differences give the cumulative multipliers 0.5, 0.67 and 0.74.
  n: 150
  variables:
    fdd: 2*exponential()
    dfdd: diff(fdd)
    pchange: -0.6 + 0.5*fdd + 0.17*lag(fdd) + 0.07*lag(fdd, 2) + normal(0, 4)
  model: pchange ~ dfdd + lag(dfdd) + lag(fdd, 2)
  truth: {Intercept: -0.6, dfdd: 0.5, lag(dfdd): 0.67, "lag(fdd, 2)": 0.74}
  verdict: {dfdd: blue, lag(dfdd): blue, "lag(fdd, 2)": blue}

advertising_lag_omitted:
  why: The left-out lag of a persistent regressor adds about 1.5*0.7.
  n: 100
  variables:
    advert: 10 + arma(ar=0.7)
    sales: 20 + 2*advert + 1.5*lag(advert) + normal(0, 2)
  model: sales ~ advert
  truth: {advert: 2}
  verdict: {advert: biased}
  names: [lag, advert]

almon_linear_weights:
  why: Weights 0.6, 0.4 and 0.2 are 0.2 times the weights 3, 2 and 1.
  n: 90
  variables:
    approp: 50 + 5*arma(ar=0.5)
    spending: 4 + 0.6*approp + 0.4*lag(approp) + 0.2*lag(approp, 2) + normal(0, 2)
    weighted: 3*approp + 2*lag(approp) + lag(approp, 2)
  model: spending ~ weighted
  truth: {Intercept: 4, weighted: 0.2}
  verdict: {Intercept: blue, weighted: blue}

exponential_growth:
  why: The log trend is log 1.03 a year, from log 500.
  n: 50
  variables:
    gdp: 500*1.03^i*lognormal(0, 0.02)
  model: log(gdp) ~ i
  truth: {Intercept: 6.214608098, i: 0.029558802}
  verdict: {Intercept: blue, i: blue}

calendar_year_trend:
  why: i = year - 1959, so the intercept is 14 - 0.02*1959.
  n: 60
  variables:
    year: 1959 + i
    temperature: 14 + 0.02*i + normal(0, 0.15)
  model: temperature ~ year
  truth: {Intercept: -25.18, year: 0.02}
  verdict: {Intercept: blue, year: blue}

housing_trend_included:
  why: With the trend the model is right.
  n: 42
  variables:
    price: exp(0.005*i + normal(0, 0.03))
    pop: 150*exp(0.012*i)
    invest: pop*exp(-0.9 + 0.01*i + normal(0, 0.1))/price^0.4
  model: log(invest/pop) ~ log(price) + i
  truth: {Intercept: -0.9, log(price): -0.4, i: 0.01}
  verdict: {log(price): blue, i: blue}

harmonic_with_a_phase:
  why: 10 cos(w - pi/3) = 5 cos w + 8.660254 sin w.
  n: 96
  variables:
    angle: 2*pi*i/12
    demand: 60 + 10*cos(angle - pi/3) + normal(0, 3)
  model: demand ~ cos(angle) + sin(angle)
  truth: {Intercept: 60, cos(angle): 5, sin(angle): 8.660254038}
  verdict: {cos(angle): blue, sin(angle): blue}

seasonal_difference:
  why: The annual change removes the season, turns the trend into 4*0.3, and leaves a moving average at lag 4.
  n: 84
  variables:
    price: normal(10, 1)
    sales: 40 + 0.3*i + 6*(i % 4 == 0) - 2*price + normal()
    d4sales: sales - lag(sales, 4)
    d4price: price - lag(price, 4)
  model: d4sales ~ d4price
  truth: {Intercept: 1.2, d4price: -2}
  verdict: {d4price: inefficient}
  broken: [no_correlation]

second_regime_only:
  why: After the break the coefficients are 1 + 1 and 0.8 + 0.7.
  n: 120
  variables:
    inflation: 4 + arma(ar=0.7)
    rate: 1 + 0.8*inflation + (i > 60)*(1 + 0.7*inflation) + normal(0, 0.8)
  model: rate ~ inflation
  keep: i > 60
  truth: {Intercept: 2, inflation: 1.5}
  verdict: {Intercept: blue, inflation: blue}

interest_rate_with_a_mean:
  why: An AR(1) about 5 has intercept 5*0.2; the root is biased down by about 3.4/n and the intercept up.
  n: 60
  variables:
    tbill: 5 + arma(ar=0.8)
  model: tbill ~ lag(tbill)
  truth: {Intercept: 1, lag(tbill): 0.8}
  verdict: {Intercept: biased, lag(tbill): biased}

ar2_output_gap:
  why: The second coefficient's bias is -(2 + 4*0.2)/n.
  n: 50
  variables:
    gap: "arma(ar=[0.5, 0.2])"
  model: gap ~ lag(gap) + lag(gap, 2)
  truth: {Intercept: 0, lag(gap): 0.5, "lag(gap, 2)": 0.2}
  verdict: {lag(gap): biased, "lag(gap, 2)": biased}

augmented_dickey_fuller:
  why: The level has 1.2 - 0.3 - 1, and the lagged change has 0.3.
  n: 60
  variables:
    unem: 0.6 + 1.2*lag(unem) - 0.3*lag(unem, 2) + normal(0, 0.8)
    change: diff(unem)
  model: change ~ lag(unem) + lag(change)
  truth: {Intercept: 0.6, lag(unem): -0.1, lag(change): 0.3}
  verdict: {lag(unem): biased}

error_correction_form:
  why: An ADL(1,1) with 0.7, 0.5 and -0.2 has impact 0.5 and adjustment -0.3 to a unit long run.
  n: 50
  variables:
    income: cumsum(normal(0, 0.5))
    cons: 0.1 + 0.7*lag(cons) + 0.5*income - 0.2*lag(income) + normal(0, 0.5)
    gap: cons - income
  model: diff(cons) ~ diff(income) + lag(gap)
  truth: {Intercept: 0.1, diff(income): 0.5, lag(gap): -0.3}
  verdict: {lag(gap): biased}

overlapping_returns:
  why: Two-month sums double the intercept and make the errors MA(1).
  n: 120
  variables:
    signal: arma(ar=0.5)
    ret: 0.5 + 0.3*signal + normal(0, 2)
    ret2: ret + lag(ret)
    signal2: signal + lag(signal)
  model: ret2 ~ signal2
  truth: {Intercept: 1, signal2: 0.3}
  verdict: {signal2: inefficient}
  broken: [no_correlation]

annualised_growth:
  why: 400 times the log difference is 400*(0.005 + 0.002*spread + e).
  n: 100
  variables:
    spread: 1 + arma(ar=0.7)
    gdp: 1000*exp(cumsum(0.005 + 0.002*spread + normal(0, 0.008)))
    growth: 400*diff(log(gdp))
  model: growth ~ spread
  truth: {Intercept: 2, spread: 0.8}
  verdict: {Intercept: blue, spread: blue}

birth_weight_paradox:
  why: Among light babies, those of smokers have fewer other defects.
  n: 600
  variables:
    smoker: bernoulli(0.4)
    defect: normal()
    weight: 3300 - 400*smoker - 400*defect + normal(0, 200)
    risk: 5 + smoker + 3*defect + normal()
  model: risk ~ smoker
  keep: weight < 2900
  truth: {smoker: 1}
  verdict: {smoker: biased}
  names: [weight]

ice_cream_and_drowning:
  why: Ice cream is only a proxy for heat, and the equation does not mention it.
  n: 100
  variables:
    heat: normal(22, 6)
    icecream: 50 + 8*heat + normal(0, 30)
    drownings: 1 + 0.3*heat + normal()
  model: drownings ~ icecream
  truth: {icecream: null, Intercept: null}
  verdict: {}

oracle_control_function:
  why: With the first-stage error included, price is exogenous.
  n: 150
  variables:
    cost: normal(5, 1)
    quality: normal()
    price: 2 + 0.8*cost + quality
    control: price - 2 - 0.8*cost
    quantity: 30 - 2*price + 1.5*quality + normal()
  model: quantity ~ price + control
  truth: {Intercept: 30, price: -2, control: 1.5}
  verdict: {price: blue, control: blue}

neyman_fixed_plots:
  why: With fixed potential outcomes, the difference is off for each assignment but right on average.
  n: 60
  variables:
    y0: fixed(normal(30, 5))
    y1: y0 + fixed(normal(4, 2))
    treated: assign(30)
    harvest: where(treated, y1, y0)
  model: harvest ~ treated
  given: {treated: mean(y1 - y0)}
  truth: {}
  verdict: {treated: conditionally_biased}

fixed_covariate_left_out:
  why: Chance imbalance in a fixed baseline averages to zero over assignments.
  n: 80
  variables:
    baseline: fixed(normal(140, 15))
    drug: assign(40)
    pressure: 30 + 0.8*baseline - 6*drug + normal(0, 5)
  model: pressure ~ drug
  truth: {drug: -6}
  verdict: {drug: conditionally_biased}

roy_selection_on_gains:
  why: Those with large gains enrol, so OLS gives the ATT 1 + 2*0.798 and not the ATE 1.
  n: 200
  variables:
    gain: normal(1, 2)
    enrol: gain > 1
    earnings: 10 + gain*enrol + normal(0, 2)
  model: earnings ~ enrol
  given: {enrol: 1}
  truth: {enrol: 1}
  verdict: {enrol: biased}
  names: [gain]

sharp_discontinuity:
  why: Two lines meet the cutoff 50 at 0.2 + 0.25 and 0.53, with slopes 0.005 and 0.007.
  n: 400
  variables:
    vote: uniform(20, 80)
    margin: vote - 50
    win: vote >= 50
    y0: 0.2 + 0.005*vote + normal(0, 0.1)
    y1: y0 + 0.08 + 0.002*margin
    nextshare: where(win, y1, y0)
  model: nextshare ~ win*margin
  keep: abs(margin) < 15
  truth: {Intercept: 0.45, win: 0.08, margin: 0.005, "win:margin": 0.002}
  verdict: {win: blue, margin: blue, "win:margin": blue}
